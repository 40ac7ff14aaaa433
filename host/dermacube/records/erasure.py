"""Erasing a patient or an unassigned image, to the last byte, also from what a restore replaced."""

import shutil
from contextlib import closing

from dermacube.records.rows import Image
from dermacube.records.store import Records
from dermacube_probe.protocol import storage

REPLACED, INCOMING = "replaced", "incoming"

_IMAGES = """
WHERE id = ?1 OR visit_id IN (
    SELECT visit.id FROM visit JOIN lesion ON lesion.id = lesion_id WHERE patient_id = ?1
)"""


def erase(records: Records, row_id: str) -> None:
    """The decision is saved first, so that `finish` completes it after a kill."""
    with records.transaction():
        records.execute("REPLACE INTO erased (id) VALUES (?)", row_id)
        _delete(records, row_id)
        records.note("erased", row_id)
    finish(records)


def finish(records: Records) -> None:
    if not (
        ids := [row["id"] for row in records.execute("SELECT id FROM erased WHERE NOT finished")]
    ):
        return
    for path in sorted((records.folder / REPLACED).glob("*.sqlite")):
        with closing(Records(practice=records.practice, path=path)) as replaced:
            _erase_from(replaced, records, ids)
    for path in (records.folder / REPLACED).glob("*.damaged"):  # no one patient can be taken out
        storage.remove_durably(path)
    for (file,) in records.execute("SELECT file FROM doomed_file"):
        storage.remove_durably(records.captures / file)
    with records.transaction():  # which every import holds while it copies
        for partial in records.captures.glob(f".*{storage.PARTIAL}"):
            partial.unlink(missing_ok=True)
    shutil.rmtree(records.folder / INCOMING, ignore_errors=True)
    records.execute("VACUUM")  # moving a row leaves copies that deleting does not reach
    with records.transaction():
        records.execute("DELETE FROM doomed_file")
        for row_id in ids:
            records.execute("UPDATE erased SET finished = 1 WHERE id = ?", row_id)


def erase_again(records: Records, ids: list[str]) -> None:
    """In a copy from before those erasures. Its files go at the next `finish`."""
    with records.transaction():
        for row_id in ids:
            records.execute("REPLACE INTO erased (id) VALUES (?)", row_id)
            _delete(records, row_id, spare_images=True)


def _erase_from(replaced: Records, live: Records, ids: list[str]) -> None:
    """An image that only the replaced records knew as the patient's is now unassigned."""
    with replaced.transaction():
        for row_id in ids:
            for image in replaced.select(Image, _IMAGES, row_id):
                with live.transaction():
                    if stray := live.first(
                        Image, "WHERE file = ? AND visit_id IS NULL", image.file
                    ):
                        live.execute("REPLACE INTO erased VALUES (?, 1)", stray.id)
                        _delete(live, stray.id)
                    elif not live.first(Image, "WHERE file = ?", image.file):
                        live.execute("REPLACE INTO doomed_file VALUES (?)", image.file)
            _delete(replaced, row_id)
    replaced.execute("VACUUM")


def _delete(records: Records, row_id: str, *, spare_images: bool = False) -> None:
    """With `spare_images`, only those erased by their own ids go: others were reassigned since."""
    for image in records.select(Image, _IMAGES, row_id):
        if spare_images and image.id != row_id:
            records.execute("UPDATE image SET visit_id = NULL WHERE id = ?", image.id)
            continue
        records.execute("INSERT OR IGNORE INTO erased VALUES (?, 1)", image.id)
        records.execute("REPLACE INTO doomed_file VALUES (?)", image.file)
        records.execute("DELETE FROM image WHERE id = ?", image.id)
    records.execute("DELETE FROM patient WHERE id = ?", row_id)
