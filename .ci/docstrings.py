"""For the manual's site: keeps a docstring's `loss, delta, power` as one entry.

Griffe would list each name with the type and the default of the first.
"""

import re

import griffe

GROUP = re.compile(r"^(\w+(?:, \w+)+)( : .*)?$", re.MULTILINE)
LISTS = (griffe.DocstringSectionParameters, griffe.DocstringSectionAttributes)


class Groups(griffe.Extension):
    def on_object(self, *, obj, **_):
        if not obj.docstring:
            return
        for entries in (section.value for section in obj.docstring.parsed if isinstance(section, LISTS)):
            for line, kind in GROUP.findall(obj.docstring.value):
                names = line.split(", ")
                for at, entry in enumerate(entries):
                    if [each.name for each in entries[at : at + len(names)]] == names:
                        del entries[at + 1 : at + len(names)]
                        entry.name, entry.annotation, entry.value = (
                            line,
                            kind.removeprefix(" : ") or None,
                            None,
                        )
