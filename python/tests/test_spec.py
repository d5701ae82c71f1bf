import dataclasses
import json
import keyword
import os
import subprocess
from datetime import timedelta

import pytest

import yarnctl
from yarnctl import Resources, Service, Spec


def test_typed_objects_follow_the_schema():
    schema = json.loads(subprocess.check_output([os.environ["YARNCTL_BINARY"], "schema"]))
    parts = {"Spec": schema, **schema["$defs"]}
    for part in list(parts.values()):
        parts.update({name: each for name, each in part["properties"].items() if "properties" in each})
    classes = {name.lower(): getattr(yarnctl, name) for name in yarnctl.__all__}
    for name, part in parts.items():
        names = {key + "_" if keyword.iskeyword(key) else key for key in part["properties"]}
        assert {each.name for each in dataclasses.fields(classes[name.lower()])} == names, name


def test_every_form_means_the_same(tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_text("timeout: 90\nservices: {w: {script: é😀, files: {a: a}, resources: {memory: 1 GiB, vcores: 1}}}")
    service = Service("é😀", Resources(1024, 1), files={"a": tmp_path / "a"})
    typed = Spec(timeout=timedelta(seconds=90), services={"w": service})
    assert yarnctl.validate(path) == yarnctl.validate(typed) == yarnctl.validate(typed.to_dict())


def test_mistakes_come_from_the_parser():
    with pytest.raises(yarnctl.SpecError, match="instances") as raised:
        yarnctl.validate({"services": {"w": {"script": "true", "instance": 2}}})
    assert "services.w.resources" in [problem.field for problem in raised.value.problems]
    with pytest.raises(yarnctl.InvalidError, match=r"none\.yaml"):
        yarnctl.validate("none.yaml")
    with pytest.raises(yarnctl.NotFoundError):
        yarnctl.current()
