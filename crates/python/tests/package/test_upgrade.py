import shutil
from pathlib import Path

from drift_guard import Mailbox

FORMAT_1 = Path(__file__).parents[3] / "store/tests/fixtures/v1.db"


def test_the_upgrade_of_a_store_is_logged_once(tmp_path, caplog):
    path = shutil.copy(FORMAT_1, tmp_path)
    for text in ["first", "second"]:
        Mailbox("coder", store=path).send(text, sender="pm")
    [record] = [record for record in caplog.records if "upgrade" in record.message]
    assert (record.name, record.levelname) == ("drift_guard", "WARNING")
    assert str(path) in record.message and "upgrade every other install" in record.message
