import pytest

SPREADSHEET_HABITS = {
    "none": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "empty rows and columns": lambda text: text.replace("\n", ",,\r\n,,,,\r\n\r\n"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "byte order mark": lambda text: "\ufeff" + text,
    "title": lambda text: 'The "door" trial; subject, May\n\n' + text,
    "separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "repeated header": lambda text: text + text.splitlines()[0],
}


@pytest.fixture(params=SPREADSHEET_HABITS)
def resave(request):
    """A function that changes CSV text as a spreadsheet might."""
    return SPREADSHEET_HABITS[request.param]
