"""A MkDocs hook that makes the README the site's front page."""

from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    text = (Path(config.docs_dir).parent / "README.md").read_text("utf-8")
    files.append(
        File.generated(config, "index.md", content=text.replace("](docs/", "](").replace("[MIT](LICENSE)", "MIT"))
    )
    return files
