"""How well raters agree, and whether a machine can stand in for one."""
