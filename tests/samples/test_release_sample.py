import pipec
from driving import ROOT, fates

RELEASE = ROOT / "samples" / "release.pipe"


def test_a_release_waits_for_its_approval_and_then_for_the_mirrors(project):
    assert fates(pipec.run(RELEASE))["Approve"] == "waiting"
    assert pipec.signal("mirrored", key="1.4.0", data=1).status == "nobody_waits"
    assert fates(pipec.answer("last", value="beta"))["Mirrored"] == "waiting"

    delivery = pipec.signal("mirrored", key="1.4.0", data=3)

    assert delivery.run.outputs == {"value": "toolkit-1.4.0.tar.gz is released as beta, on 3 mirrors."}


def test_a_declined_release_goes_no_further(project):
    pipec.run(RELEASE)
    run = pipec.answer("last", decline=True)

    assert (run.error.code, fates(run)["Announce"]) == ("declined", "upstream_failed")
