from matrix.driver import declared
from matrix.faults import play


def test_delivered_means_read(cell, tmp_path_factory, pytestconfig):
    driver_class, fault, streamed = cell
    scene = play(*cell, tmp_path_factory.mktemp("cell"))

    shortfall = declared(driver_class.shortfalls, fault.name, streamed)
    assert set(scene.oracle.findings) == (shortfall.findings if shortfall else set()), scene.story()

    # Every run is held to the number of calls in its script. This shows that the scripts are right.
    if pytestconfig.getoption("control") and not fault.costs_calls and not shortfall:
        control = play(*cell, tmp_path_factory.mktemp("control"), with_mail=False)
        assert list(map(len, scene.requests)) == list(map(len, control.requests))
