"""What the page's forms ask of the server."""

import json

from serving import serving


def test_values_are_checked_one_by_one_and_only_within_reach(tmp_path):
    with serving(tmp_path, {"main.pipe": "task A {} pipeline Main { use A }"}) as server:
        given = [("File", "main.pipe"), ("File", ".server.log"), ("Duration", "soon"), ("Size", "l"), ("Size", "s")]
        values = [{"type": type, "json": json.dumps(value)} for type, value in given] + [{"type": "Json", "json": "{"}]
        fields = server.post("/check", {"types": {"Size": ["s", "m"]}, "values": values}).json["fields"]
        assert [each["problem"] is None for each in fields] == [True, False, False, False, True, False]
        assert "out of reach" in fields[1]["problem"]
        assert server.post("/check", {"values": [{"type": "Size", "json": "1"}]}).refusal == (422, "input_invalid")


def test_a_variable_of_an_imported_file_outside_the_served_folder_is_listed_and_set(tmp_path):
    files = {
        "library/count.pipe": "persistent state n: Int = 1 task Next -> Int { return state.n + 1 }",
        "library/unused.pipe": "persistent state m: Int = 1",
        "served/main.pipe": 'import Next from "../library/count.pipe" pipeline Main -> Int { use Next -> output }',
    }
    with serving(tmp_path, files, "served") as server:
        listed = {each["file"]: [one["name"] for one in each["variables"]] for each in server.get("/state")["files"]}
        assert listed == {"served/main.pipe": [], "library/count.pipe": ["n"]}
        assert server.call("PUT", "/state", {"file": "library/count.pipe", "name": "n", "value": 41}).status == 200
        assert server.wait_for(server.start("Main"), "completed")["outputs"] == {"value": 42}
        refused = server.call("PUT", "/state", {"file": "library/unused.pipe", "name": "m", "value": 2})
        assert refused.refusal == (422, "input_invalid")
