//! The limits on this process's memory, as Linux tells them: the machine's, each cgroup's, and its own.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// One limit, and where to read how much of it is left.
pub struct Limit {
    /// What a message calls it.
    pub name: &'static str,
    /// Its size.
    pub bytes: f64,
    /// Whether the system kills a process that exceeds it. The others make an allocation fail.
    pub kills: bool,
    file: PathBuf,
    gauge: Gauge,
}

/// The entries of a limit's file that add up to what is free, or to what is taken.
enum Gauge {
    Free(&'static [&'static str]),
    Taken(&'static [&'static str]),
}

impl Limit {
    /// Those in force now. There are none on other systems.
    pub fn all() -> Vec<Self> {
        Self::under(Path::new("/"))
    }

    /// The limit with the least room, and that room in bytes. It allocates nothing, so it works when memory has run out.
    pub fn tightest<'a>(limits: impl IntoIterator<Item = &'a Self>) -> Option<(&'a Self, f64)> {
        limits.into_iter().map(|limit| (limit, limit.room())).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn room(&self) -> f64 {
        match self.gauge {
            Gauge::Free(keys) => total(&self.file, keys).unwrap_or(self.bytes),
            Gauge::Taken(keys) => (self.bytes - total(&self.file, keys).unwrap_or(0.0)).max(0.0),
        }
    }

    fn under(root: &Path) -> Vec<Self> {
        let limit = |name, bytes: Option<f64>, kills, file, gauge| {
            Some(Self { name, bytes: bytes?, kills, file, gauge })
        };
        let [machine, own, status] =
            ["meminfo", "self/limits", "self/status"].map(|name| root.join("proc").join(name));
        let (installed, free) =
            (total(&machine, &["MemTotal:", "SwapTotal:"]), &["MemAvailable:", "SwapFree:"]);
        let ulimit =
            |name, key, taken| limit(name, total(&own, &[key]), false, status.clone(), Gauge::Taken(taken));
        let mut limits = vec![
            limit("the machine's memory", installed, true, machine, Gauge::Free(free)),
            ulimit("the address limit (ulimit -v)", "Max address space", &["VmSize:"]),
            ulimit("the data limit (ulimit -d)", "Max data size", &["VmData:"]),
        ];
        for group in cgroups(root) {
            // Of versions 2 and 1. Only the latter tells of ancestors that a container cannot see.
            let sizes = [
                ("memory.max", ""),
                ("memory.limit_in_bytes", ""),
                ("memory.stat", "hierarchical_memory_limit "),
            ];
            let bytes =
                sizes.iter().filter_map(|(name, key)| total(&group.join(name), &[key])).reduce(f64::min);
            // Cached files give way, so they are not counted.
            let taken = Gauge::Taken(&["anon ", "shmem ", "total_rss "]);
            limits.push(limit(
                "the container's limit (cgroup)",
                bytes,
                true,
                group.join("memory.stat"),
                taken,
            ));
        }
        limits.into_iter().flatten().collect()
    }
}

/// The bytes of its own that this process has touched. It allocates nothing.
pub fn resident() -> Option<f64> {
    total(Path::new("/proc/self/status"), &["RssAnon:", "VmSwap:"])
}

/// The folders of this process's memory cgroups and of their ancestors, wherever they are mounted.
fn cgroups(root: &Path) -> Vec<PathBuf> {
    let read = |name| fs::read_to_string(root.join("proc/self").join(name)).unwrap_or_default();
    let (groups, mounts) = (read("cgroup"), read("mountinfo"));
    let has_memory = |list: &str| list.split(',').any(|word| word == "memory");
    let folders = |mount: &str| {
        let words: Vec<_> = mount.split(' ').collect();
        let [_, _, _, top, mounted, .., kind, _, options] = words[..] else { return None };
        let path = groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_version_1 = kind == "cgroup" && has_memory(options) && has_memory(controllers);
            (is_version_1 || (kind == "cgroup2" && controllers.is_empty())).then_some(Path::new(path))
        })?;
        let (mounted, below) =
            (root.join(mounted.strip_prefix('/')?), path.strip_prefix(top).unwrap_or("".as_ref()));
        Some(below.ancestors().map(|group| mounted.join(group)).collect::<Vec<_>>())
    };
    mounts.lines().filter_map(folders).flatten().collect()
}

/// The sum of the sizes that follow `keys` at the starts of a file's lines, in bytes. `max` and `unlimited` are none.
fn total(file: &Path, keys: &[&str]) -> Option<f64> {
    let mut buffer = [0; 8192];
    let length = File::open(file).and_then(|mut file| file.read(&mut buffer)).ok()?;
    let size = |line: &[u8]| {
        let line = str::from_utf8(line).ok()?;
        let mut words = keys.iter().find_map(|key| line.strip_prefix(key))?.split_whitespace();
        let number: f64 = words.next()?.parse().ok()?;
        Some(if words.next() == Some("kB") { 1024.0 * number } else { number })
    };
    buffer[..length].split(|&byte| byte == b'\n').filter_map(size).reduce(|sum, size| sum + size)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: (&str, &str) =
        ("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 900 kB\nSwapFree: 100 kB\n");

    fn tightest(files: &[(&str, &str)]) -> Option<(f64, f64)> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        Limit::tightest(&Limit::under(root.path())).map(|(limit, room)| (limit.bytes, room))
    }

    #[test]
    fn the_machine_and_the_process() {
        assert_eq!(tightest(&[]), None);
        assert_eq!(tightest(&[MACHINE]), Some((9_216_000.0, 1_024_000.0)));
        let own = (
            "proc/self/limits",
            "Max data size unlimited unlimited bytes\nMax address space 5000 unlimited bytes\n",
        );
        assert_eq!(
            tightest(&[MACHINE, own, ("proc/self/status", "VmSize:\t 1 kB\n")]),
            Some((5000.0, 3976.0))
        );
    }

    #[test]
    fn an_ancestor_of_version_2_that_others_have_filled() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "0::/jobs/one/step\n"),
            ("proc/self/mountinfo", "42 36 0:42 / /elsewhere rw shared:9 - cgroup2 cgroup2 rw\n"),
            ("elsewhere/jobs/one/step/memory.max", "max\n"),
            ("elsewhere/jobs/one/memory.max", "3000\n"),
            ("elsewhere/jobs/memory.max", "8000\n"),
            ("elsewhere/jobs/memory.stat", "anon 6000\nfile 1900\nshmem 500\nanon_thp 4000\n"),
        ];
        assert_eq!(tightest(&files), Some((8000.0, 1500.0)));
    }

    #[test]
    fn a_container_of_version_1_that_sees_only_its_own_group() {
        let files = [
            MACHINE,
            ("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/one\n0::/\n"),
            (
                "proc/self/mountinfo",
                "40 36 0:36 /docker/one /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
            ),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 100\nhierarchical_memory_limit 7000\ntotal_rss 2000\n"),
        ];
        assert_eq!(tightest(&files), Some((7000.0, 5000.0)));
    }
}
