"""Other people's packages and processes."""

import importlib
import time

import psutil


def install(folder, package, text, points):
    """As pip would leave it. `points` has, by kind, each name's attribute of the package."""
    (folder / f"{package}.py").write_text(text)
    record = folder / f"{package}-1.0.dist-info"
    record.mkdir(exist_ok=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    groups = (
        f"[synthgrid.{kind}]\n" + "".join(f"{k} = {package}:{v}\n" for k, v in names.items())
        for kind, names in points.items()
    )
    (record / "entry_points.txt").write_text("\n".join(groups))
    importlib.invalidate_caches()


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    return any(condition() or time.sleep(0.02) for _ in range(3000))
