import shutil

import pytest

from memories.embedding.calibration import CALIBRATION_FILE, Calibration
from memories.embedding.encoders import Encoder
from memories.embedding.store import model_folder
from tests.memories.prepared import CACHE, E5, MINILM, MPNET, encoder

NOTE = "Invoices are approved by finance every Thursday afternoon."


# E5's cosines lie so close together that chance moves a calibrated one further.
@pytest.mark.parametrize(("name", "alike"), [(MINILM, 0.6), (MPNET, 0.6), (E5, 0.35)])
def test_models_agree_once_calibrated(name, alike):
    model = encoder(name)
    [[note], [reworded]] = model.encode_memories([NOTE, "Finance signs off the invoices on Thursdays after lunch."])

    def meaning(query):
        return model.calibration.of_query(model.encode_query(query) @ note.vector)

    assert meaning("when does finance approve invoices?") > 0.3
    assert meaning("best way to prune an apple tree") < 0.2
    assert model.calibration.of_note(note.vector @ reworded.vector) > alike


def test_a_model_that_was_prepared_without_one_is_calibrated_when_it_loads(tmp_path):
    expected = encoder().calibration
    folder = shutil.copytree(model_folder(MINILM, CACHE, "encoder"), tmp_path / "model")
    (folder / CALIBRATION_FILE).unlink()

    assert Encoder(folder).calibration == Calibration.read(folder) == expected
