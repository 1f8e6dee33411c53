from matrix import table

ADVICE = "run scripts/suites/matrix --write-table"


def test_the_docs_say_what_the_drivers_declare(runtime, pytestconfig):
    declared = table.lines_of(runtime)
    if pytestconfig.getoption("write_table"):
        kept = {name: lines for name, lines in table.read().items() if table.has_a_driver(name)}
        table.write(kept | declared)

    written = table.read()
    assert table.HEAD in table.PAGE.read_text(), ADVICE
    assert {name: written.get(name) for name in declared} == declared, ADVICE
    assert [name for name in written if not table.has_a_driver(name)] == [], ADVICE
