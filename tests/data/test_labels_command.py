from PIL import Image


def test_it_shows_counts_and_bad_images_and_converts(tmp_path, write, mlcc_process):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.jpg")
    write("", "b.jpg")
    path = write("image,cat,dog\na.jpg,yes,\nb.jpg,yes,no\nc.jpg,no,no\n")
    done = mlcc_process("labels", path, "--out", tmp_path / "out.csv")
    assert done.returncode == 0
    assert "3 rows, 2 labels: 2 present (0.67 a row), 1 unknown." in done.stdout
    assert ["2", "66.7%", "1", "0", "cat"] in [line.split() for line in done.stdout.splitlines()]
    assert "b.jpg: empty" in done.stderr and "c.jpg: missing" in done.stderr
    assert (tmp_path / "out.csv").read_text() == "image,cat,dog\na.jpg,1,\nb.jpg,1,0\nc.jpg,0,0\n"


def test_names_cannot_rewrite_the_terminal(write, cli):
    done = cli("labels", write("image,\x1b[2J[bold]cat\na,1\n"))
    assert "\\x1b[2J[bold]cat" in done.stdout and "\x1b" not in done.stdout + done.stderr


def test_slips_exit_2_and_write_nothing(tmp_path, write, cli):
    path = write("image,cat\na,1\n")
    for flags, message in (
        (["--out", path], "would be lost"),
        (["--id", "imgae", "--out", tmp_path / "out.csv"], "Did you mean 'image'"),
        (["--images", tmp_path / "nowhere"], "not a folder"),
    ):
        done = cli("labels", path, *flags)
        assert done.returncode == 2 and message in done.stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "image,cat\na,1\n"
