"""Creates the files in this directory: sheets filled in and saved by LibreOffice Calc.

Export the `run` fixture of `test_sheet.py` as sheet.xlsx and sheet.csv. Then, with Debian's
libreoffice-calc and python3-uno, run `/usr/bin/python3 fill_sheets.py sheet.xlsx sheet.csv`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException

# The decision and the correction that are typed into each row.
ENTRIES = [
    ("accept", ""),
    ("Yes", ""),
    ("TRUE", ""),
    ("", "Den Bosch"),
    ("reject", ""),
    ("overrule", "Правда"),
    ("", 'Kölle; "Alaaf"'),
]
CSV_OPTIONS = "44,34,76"  # Comma, double quote, UTF-8.
FILTERS_BY_SUFFIX = {
    "xlsx": {"FilterName": "Calc MS Excel 2007 XML"},
    "ods": {"FilterName": "calc8"},
    "csv": {"FilterName": "Text - txt - csv (StarCalc)", "FilterOptions": CSV_OPTIONS},
}


def make_properties(**values):
    return [PropertyValue(Name=name, Value=value) for name, value in values.items()]


def connect(connection):
    context = uno.getComponentContext()
    resolver = context.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    for _ in range(240):
        try:
            return resolver.resolve(f"uno:{connection}StarOffice.ServiceManager")
        except NoConnectException:
            time.sleep(0.5)
    sys.exit("LibreOffice did not start in 120 s.")


def fill_sheet(services, path):
    desktop = services.createInstance("com.sun.star.frame.Desktop")
    dispatcher = services.createInstance("com.sun.star.frame.DispatchHelper")
    properties = make_properties(Hidden=True, **FILTERS_BY_SUFFIX[path.suffix[1:]])
    document = desktop.loadComponentFromURL(path.as_uri(), "_blank", 0, properties)
    sheet, controller = document.Sheets[0], document.CurrentController
    header = [sheet[0, index].String for index in range(20)]
    for row_index, entry in enumerate(ENTRIES, 1):
        for column, text in zip(("decision", "correction"), entry, strict=True):
            # Unlike assigning a value, this converts the text as typing does.
            controller.select(sheet[row_index, header.index(column)])
            arguments = make_properties(StringName=text)
            dispatcher.executeDispatch(controller.Frame, ".uno:EnterString", "", 0, arguments)
    for suffix, options in FILTERS_BY_SUFFIX.items():
        output = Path(__file__).resolve().with_name(f"from-{path.suffix[1:]}.{suffix}")
        document.storeToURL(output.as_uri(), make_properties(**options))
    document.close(True)


def main():
    with tempfile.TemporaryDirectory() as profile:
        connection = f"pipe,name={Path(profile).name};urp;"
        options = [f"--accept={connection}", f"-env:UserInstallation=file://{profile}"]
        with subprocess.Popen(["soffice", "--headless", *options]):
            services = connect(connection)
            try:
                for name in sys.argv[1:]:
                    fill_sheet(services, Path(name).resolve())
            finally:
                services.createInstance("com.sun.star.frame.Desktop").terminate()


if __name__ == "__main__":
    main()
