"""Pictures and the HTML page: the only place that imports matplotlib and Jinja2, which come with the extra `plot`."""

from crowdbayes._errors import optional

optional("matplotlib", "plot")
