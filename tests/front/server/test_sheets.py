"""Sheets in a request."""

from serving import serving

SOURCE = """
    type Scan { page_file: File }
    pipeline Main(scans: List<Scan>) -> List<Scan> { use input -> output }
    task Read(sheet: File) -> List<Scan> { stage SheetStage with sheet }
    pipeline Staged(sheet: File) -> List<Scan> { use input -> Read use Read -> output }
"""


def test_a_sheet_is_read_and_none_of_its_paths_leaves_the_served_folder(tmp_path):
    files = {"app/main.pipe": SOURCE, "app/a.txt": "", "app/scans.csv": "page file\na.txt", "private.csv": "page_file"}
    with serving(tmp_path, files, "app") as server:

        def upload(text):
            return server.post("/uploads", text.encode(), name="scans.csv").json["path"]

        scans = [{"page_file": str(tmp_path / "app/a.txt")}]
        for sheet in ("app/scans.csv", upload(f"page_file\n{tmp_path}/app/a.txt")):
            assert server.wait_for(server.start("Main", scans=sheet), "completed")["outputs"] == {"value": scans}
        for value in ("private.csv", upload(f"page_file\n{tmp_path}/private.csv"), [{"page-file": "private.csv"}]):
            reply = server.post("/runs", {"pipeline": "Main", "inputs": {"scans": value}})
            assert reply.status == 422 and "out of reach" in reply.json["error"]["message"]
        assert server.wait_for(server.start("Staged", sheet="app/scans.csv"), "completed")["outputs"] == {
            "value": scans
        }
        served = server.project.write("app/other.csv", "page_file\n../private.csv")
        for sheet in (str(served), upload(f"page_file\n{tmp_path}/private.csv")):
            assert "out of reach" in server.wait_for(server.start("Staged", sheet=sheet), "failed")["error"]["message"]
