"""The formats. Each is a file that recognises itself and yields the common table; `registry.FORMATS` lists them."""
