"""Each package, installed as docs/install.md says."""

import json
import re
import subprocess

from conftest import OLDEST_PYTHON, PACKAGES, ROOT
from elftools.elf.elffile import ELFFile

MAIL = "- from ci: main is red"
GLIBC = re.search(r"glibc (2\.\d+) or later", (ROOT / "docs/install.md").read_text())[1]
SYSTEM_LIBRARY = r"(lib(c|m|dl|rt|util|pthread|gcc_s)|ld-linux.*)\.so\.\d+"


def assert_portable(path):
    """It is native, and asks for nothing that the oldest supported Linux lacks."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        tags = list(elf.get_section_by_name(".dynamic").iter_tags())
        needs = elf.get_section_by_name(".gnu.version_r").iter_versions()
        versions = [it.name for _, of_library in needs for it in of_library]
    assert not [it for it in tags if it.entry.d_tag in ("DT_RPATH", "DT_RUNPATH")]
    for tag in tags:
        assert tag.entry.d_tag != "DT_NEEDED" or re.fullmatch(SYSTEM_LIBRARY, tag.needed)
    if path.suffix in (".so", ".node"):
        assert any(it.startswith("GCC_") for it in versions), "it has an unwinder of its own"
    newest = max(int(it.split(".")[1]) for it in versions if it.startswith("GLIBC_2."))
    assert newest <= int(GLIBC.removeprefix("2."))


def assert_hook_delivers(machine, command):
    """Through the settings that `install` writes, on a PATH with no Python or Node.js."""
    machine.run(f"{command} install claude-code --agent coder")
    settings = json.loads((machine.home / ".claude/settings.json").read_text())
    hook = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    machine.run(f"{command} send coder 'main is red' --from ci")
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "go"})
    assert MAIL in machine.run(f"PATH= {hook}", input=event)


def test_there_are_three_packages():
    [wheel] = PACKAGES.glob("*.whl")
    assert f"-cp310-abi3-manylinux_{GLIBC.replace('.', '_')}_" in wheel.name
    assert sorted(it.suffix for it in PACKAGES.iterdir()) == [".gz", ".tgz", ".whl"]


def test_the_command_alone(machine):
    machine.install("mkdir")
    assert_portable(machine.home / ".local/bin/drift-guard")
    assert_hook_delivers(machine, "drift-guard")


def test_the_wheel_on_the_oldest_python(machine):
    venv = machine.home / "venv"
    subprocess.run([OLDEST_PYTHON, "-m", "venv", venv], check=True)
    machine.install("pip")
    [module] = venv.glob("lib/python3.10/site-packages/drift_guard/*.so")
    assert_portable(module)
    assert_portable(venv / "bin/drift-guard")
    machine.run(f"python -m compileall -f -q {module.parent}")

    machine.run("python -m drift_guard send reader 'main is red' --from ci")
    read = "import drift_guard; print(drift_guard.Mailbox('reader').append_to('ok'))"
    assert MAIL in machine.run("python", input=read)
    assert_hook_delivers(machine, "drift-guard")

    machine.run("pip uninstall --yes drift-guard")
    assert not (venv / "bin/drift-guard").exists()


def test_the_npm_tarball(machine):
    (machine.project / "package.json").write_text("{}")
    machine.install("npm")
    modules = machine.project / "node_modules"
    assert [it.name for it in modules.glob("[!.]*")] == ["drift-guard"]
    [addon] = modules.rglob("*.node")
    assert_portable(addon)
    assert_portable(modules / ".bin/drift-guard")

    read = "new Mailbox('reader').appendTo('ok').then(console.log)"
    for kind, load in [
        ("module", "import { Mailbox } from 'drift-guard'"),
        ("commonjs", "const { Mailbox } = require('drift-guard')"),
    ]:
        machine.run("npx drift-guard send reader 'main is red' --from ci")
        assert MAIL in machine.run(f"node --input-type={kind}", input=f"{load}; {read}")
    assert_hook_delivers(machine, "npx drift-guard")


def test_the_npm_tarball_has_each_file_that_it_exports(machine):
    machine.run("tar -xzf drift-guard-*.tgz")
    manifest = (machine.project / "package/package.json").read_text()
    files = re.findall(r'"(\./dist/[^"]+)"', manifest)
    assert len(files) > 4
    assert [it for it in files if not (machine.project / "package" / it).is_file()] == []


def test_the_first_command_of_the_readme_builds_only_the_command():
    [package] = re.findall(r"^cargo run -p (\S+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    tree = ["cargo", "tree", "--locked", "-p", package, "--edges=normal,build", "--prefix=none"]
    built = {it.split()[0] for it in subprocess.check_output(tree, text=True).splitlines()}
    assert "drift-guard-core" in built
    assert not built & {"criterion", "rig-core", "pyo3", "napi", "drift-guard-testkit"}
