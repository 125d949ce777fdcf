//! The names of a model's features, how a name that a user typed is found among them, and how chunks line up.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::error::{Error, Result, ensure};
use crate::wire::Columns;

impl Columns {
    /// The number of columns.
    pub fn count(&self) -> usize {
        match self {
            Self::Named(names) => names.len(),
            Self::Numbered { count, .. } => *count,
        }
    }

    /// The name of a column. Panics if a table has no such column.
    pub fn name(&self, column: usize) -> Cow<'_, str> {
        match self {
            Self::Named(names) => Cow::Borrowed(&names[column]),
            Self::Numbered { first, .. } => {
                Cow::Owned(format!("x{}", first.unwrap_or(0).saturating_add(column)))
            }
        }
    }

    /// The column of this name, or else the only one that differs from it in letter case alone.
    pub fn find(&self, name: &str) -> Result<usize> {
        match *self {
            Self::Named(ref names) => find_named(names, name),
            Self::Numbered { first, count } => {
                let number = name.strip_prefix(['x', 'X']).and_then(|digits| digits.parse::<usize>().ok());
                let column = number.and_then(|number| number.checked_sub(first.unwrap_or(0)));
                let unknown = || format!("no feature is named \"{name}\"; they are {}", self.excerpt());
                column.filter(|&column| column < count).ok_or_else(|| Error::Invalid(unknown()))
            }
        }
    }

    /// [`find`](Self::find) for each of `wanted`, in time that grows with the sum of the two counts.
    pub(crate) fn find_each(&self, wanted: &[String]) -> Result<Vec<usize>> {
        let mut unique = HashMap::new();
        if let Self::Named(names) = self {
            for (column, name) in names.iter().enumerate() {
                unique.entry(name).and_modify(|place| *place = None).or_insert(Some(column));
            }
        }
        wanted
            .iter()
            .map(|name| unique.get(name).copied().flatten().map_or_else(|| self.find(name), Ok))
            .collect()
    }

    /// Fails unless rows for a model of these columns have as many features.
    pub(crate) fn check_width(&self, found: usize) -> Result<()> {
        let wanted = self.count();
        ensure!(
            found == wanted,
            "there are {found} features, but the model has {wanted}: {}",
            self.excerpt()
        );
        Ok(())
    }

    /// The first few names, for a message.
    pub(crate) fn excerpt(&self) -> String {
        match self {
            Self::Named(names) => excerpt(names),
            Self::Numbered { count: 0, .. } => "none".into(),
            Self::Numbered { count, .. } => format!("{} to {}", self.name(0), self.name(count - 1)),
        }
    }

    /// The index of a LIBSVM file's first column.
    pub(crate) fn first_index(&self) -> Option<usize> {
        if let Self::Numbered { first, .. } = *self { first } else { None }
    }

    fn indices(&self) -> Option<std::ops::Range<usize>> {
        self.first_index().map(|first| first..first + self.count())
    }

    /// Where these columns start among those of the `whole`.
    pub(crate) fn offset_in(&self, whole: &Self) -> Result<usize> {
        let Some((own, all)) = self.indices().zip(whole.indices()) else {
            let (own, all) = (self.excerpt(), whole.excerpt());
            ensure!(self == whole, "these rows have the features {own}, but others have {all}");
            return Ok(0);
        };
        ensure!(
            own.start >= all.start,
            "index 0 occurs, but the first rows counted from 1; put a row with it first"
        );
        ensure!(
            own.end <= all.end,
            "index {} is beyond the {} features of the model; give a larger --width, or correct the constraint matrix",
            own.end - 1,
            all.len()
        );
        Ok(own.start - all.start)
    }

    /// The fewest columns that hold these and the `other`.
    pub(crate) fn union(&self, other: &Self) -> Result<Self> {
        let Some((own, other)) = self.indices().zip(other.indices()) else {
            return other.offset_in(self).map(|_| self.clone());
        };
        let first = own.start.min(other.start);
        Ok(Self::Numbered { first: Some(first), count: own.end.max(other.end) - first })
    }

    /// The columns of a LIBSVM file at this `width`. Others know their own.
    pub(crate) fn closed(&self, width: Option<usize>) -> Result<Self> {
        let Some((own, count)) = self.indices().zip(width) else { return Ok(self.clone()) };
        let closed = Self::Numbered { first: Some(own.start), count };
        self.offset_in(&closed).map(|_| closed)
    }
}

fn find_named(names: &[String], name: &str) -> Result<usize> {
    if let Some(column) = names.iter().position(|known| known == name) {
        ensure!(
            !names[column + 1..].iter().any(|known| known == name),
            "two features are named \"{name}\"; rename one"
        );
        return Ok(column);
    }
    let wanted = name.to_lowercase();
    let folded: Vec<String> = names.iter().map(|known| known.to_lowercase()).collect();
    let alike: Vec<usize> = (0..names.len()).filter(|&column| folded[column] == wanted).collect();
    let hint = match alike[..] {
        [column] => return Ok(column),
        [one, other, ..] => format!("did you mean \"{}\" or \"{}\"?", names[one], names[other]),
        [] => match nearest(&folded, &wanted) {
            Some(column) => format!("did you mean \"{}\"?", names[column]),
            None => format!("they are {}", excerpt(names)),
        },
    };
    Err(Error::Invalid(format!("no feature is named \"{name}\"; {hint}")))
}

/// The name that is fewest edits away, if a slip of the fingers could explain the difference.
fn nearest(names: &[String], wanted: &str) -> Option<usize> {
    let edits = names.iter().map(|name| strsim::osa_distance(name, wanted));
    let (column, edits) = edits.enumerate().min_by_key(|&(_, edits)| edits)?;
    (3 * edits <= wanted.chars().count()).then_some(column)
}

fn excerpt(items: &[String]) -> String {
    const SHOWN: usize = 6;
    let quoted: Vec<String> = items.iter().take(SHOWN).map(|item| format!("\"{item}\"")).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => quoted.join(", "),
        more => format!("{} and {more} more", quoted.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_name_wins_and_letter_case_is_forgiven_only_when_unambiguous() {
        let columns = Columns::Named(["Age", "AGE", "Income"].map(String::from).into());
        assert_eq!(columns.find("AGE").unwrap(), 1);
        assert_eq!(columns.find("income").unwrap(), 2);
        assert!(columns.find("age").unwrap_err().to_string().contains("\"Age\" or \"AGE\""));
        assert!(columns.find("incmoe").unwrap_err().to_string().contains("did you mean \"Income\"?"));
        assert!(columns.find("weight").unwrap_err().to_string().contains("they are \"Age\", \"AGE\""));
    }

    #[test]
    fn numbered_columns_count_from_their_first() {
        let columns = Columns::Numbered { first: Some(1), count: 3 };
        assert_eq!((columns.find("x1").unwrap(), columns.find("x3").unwrap()), (0, 2));
        for name in ["x0", "x4", "y1", "x"] {
            assert!(columns.find(name).unwrap_err().to_string().contains("x1 to x3"));
        }
    }
}
