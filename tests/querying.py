"""An editor's queries on files held in memory. `¦` marks the cursor."""

from pathlib import Path

from pipec_compiler.edit.rename import rename
from pipec_compiler.ide.completion import complete
from pipec_compiler.ide.drafts import DraftWorkspace

ROOT = Path("/project")
MAIN = ROOT / "main.pipe"


def opened(marked, files=None):
    texts = {MAIN: marked.replace("¦", "")} | {ROOT / name: text for name, text in (files or {}).items()}

    def load(path):
        if path not in texts:
            raise FileNotFoundError(path)
        return texts[path].encode()

    return DraftWorkspace(load), MAIN, marked.find("¦")


def labels(marked, files=None):
    return {offer.label for offer in complete(*opened(marked, files))}


def renamed(marked, new, files=None):
    texts = {"main.pipe": marked.replace("¦", "")} | (files or {})
    sources = [ROOT / name for name in texts if name.endswith(".pipe")]
    for edit in reversed(rename(*opened(marked, files), new, sources)):
        name = Path(edit.span.source.name).name
        texts[name] = texts[name][: edit.span.start] + edit.text + texts[name][edit.span.end :]
    return texts
