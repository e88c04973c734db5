import os

from pipeline import api
from pipeline.config import Settings
from pipeline.demo.stand_in.server import KEY, serving
from pipeline.demo.world import World
from pipeline.stages.running import connection
from pipeline.store.store import Store
from tests.samples import files_in


def failed(settings):
    return {probe.name: probe.text for probe in api.check(settings=settings) if not probe.is_ok}


def test_a_sound_setup_passes_and_leaves_nothing(store_settings, scheduler):
    with serving(World([], [], [])) as flickr:
        key = {"api_url": flickr.url, "api_key": KEY}
        assert failed(Settings(store=store_settings, compute={"scheduler": scheduler}, flickr=key)) == {}
        assert len(flickr.calls) == 1
    assert Store(store_settings).files.names("") == []
    assert files_in(".") == {}


def test_every_fault_is_named_at_once(s3_endpoint, scheduler, monkeypatch):
    # Something that differs between this process and the workers.
    monkeypatch.setattr(connection, "code_version", os.getpid)
    with serving(World([], [], [])) as flickr:
        faults = failed(
            Settings(
                run={"method": "best"},
                flickr={"api_url": flickr.url, "api_key": "a-key-that-was-revoked"},
                store={"url": "s3://no-such-bucket/store", "endpoint_url": s3_endpoint},
                compute={"scheduler": scheduler},
            )
        )
    causes = {"settings": "no method", "key": "error 100", "store": "no-such-bucket", "scheduler": "do not run this"}
    assert all(causes[name] in faults[name] for name in causes), faults
    assert "revoked" not in repr(faults)
