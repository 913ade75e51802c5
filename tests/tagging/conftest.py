import pytest

from tests.tagging.people import Person
from tests.training.colours import save_siglip, write_pictures


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """A folder with a tiny `siglip`, and the pictures and tables `photos` and `test`."""
    folder = tmp_path_factory.mktemp("pictures")
    save_siglip(folder / "siglip")
    write_pictures(folder, "photos", 600, seed=0)
    write_pictures(folder, "test", 100, seed=1)
    return folder


@pytest.fixture(scope="session")
def person(pictures):
    return Person.of_pictures(pictures / "photos.csv")
