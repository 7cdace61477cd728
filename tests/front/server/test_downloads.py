"""The files that a run's outputs offer for download."""

import os
from email.utils import formatdate

from serving import serving

SOURCE = """
    type Bam = File with ".bai", "^.dict"
    task Make -> (bam: Bam = "a.bam") { shell 'touch -t 200102030405 a.bam a.bam.bai a.dict b.log' isolated }
    pipeline Main -> (bam: Bam) { use Make -> output.bam }
"""


def test_an_output_comes_with_its_companions_and_times(tmp_path):
    with serving(tmp_path, {"main.pipe": SOURCE}) as server:
        server.wait_for(run := server.start("Main"), "completed")
        files = server.get(f"/runs/{run}/files", output="bam")["files"]
        assert sorted(each["name"] for each in files) == ["a.bam", "a.bam.bai", "a.dict"]
        reply = server.call("GET", f"/runs/{run}/file", name=files[0]["path"])
    assert reply.headers["Last-Modified"] == formatdate(os.path.getmtime(files[0]["path"]), usegmt=True)
