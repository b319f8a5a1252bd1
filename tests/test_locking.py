"""The first change locks a file, and every route to a change is then refused to others."""


def test_first_writer_holds_the_file(scene, pair):
    alice, bob = pair
    alice.write("src/main.c")
    bob.assert_cannot_write("src/main.c", alice)
    bob.write("src/util.c")
    assert scene.on_disk("src/main.c") == "alice\n"
    assert bob.locks() == {"src/main.c": "alice", "src/util.c": "bob"}
