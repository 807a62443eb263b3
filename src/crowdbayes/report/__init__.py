"""The HTML page. It needs the extra `plot`."""

from crowdbayes._errors import optional

optional("matplotlib", "plot")
