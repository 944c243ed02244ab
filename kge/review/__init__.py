"""The local web server and page on which a reviewer decides on proposals."""
