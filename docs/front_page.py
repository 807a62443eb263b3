"""A MkDocs hook that makes the README the site's front page, and adds the changelog."""

from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    for source, page in (("README.md", "index.md"), ("CHANGELOG.md", "CHANGELOG.md")):
        text = (Path(config.docs_dir).parent / source).read_text("utf-8")
        files.append(
            File.generated(config, page, content=text.replace("](docs/", "](").replace("[MIT](LICENSE)", "MIT"))
        )
    return files
