"""What all pictures and pages share. It needs matplotlib and Jinja2, which come with the extra `plot`."""

from crowdbayes._errors import optional

optional("matplotlib", "plot")
