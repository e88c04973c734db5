from tests.samples import files_in, photo, write_rows


def test_a_forgotten_owners_tag_no_longer_names_or_describes_a_shared_place(collect):
    here = {"latitude": 1, "longitude": 1}
    rows = [
        photo(day, "ann", tags=["annshouse"], uploaded_at=f"2024-01-0{day}T12:00:00Z", **here) for day in range(1, 9)
    ]
    rows += [*(photo(20 + n, "bo", tags=["sea"], **here) for n in range(4)), photo(30, "bo", tags=["sea"])]
    collection = collect()
    collection.import_files(write_rows("photos.jsonl", rows))
    collection.run()
    assert collection.table("places")["name"][0].as_py().startswith("annshouse, ")
    collection.forget(owners="ann")
    for table in ("clusters", "places"):
        assert "annshouse" not in str(collection.table(table).to_pylist())
    assert not any(b"annshouse" in content for content in files_in("store/reports").values())
