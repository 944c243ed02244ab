"""Run the benchmarks, each in a separate process, and print their tables as Markdown."""

import argparse
import ast
import subprocess
import sys
import time
from pathlib import Path


def find_scripts(directory: Path) -> dict[str, Path]:
    """Return the runnable scripts by name, without importing their large dependencies."""
    return {
        path.stem: path
        for path in sorted(directory.glob("[!_]*.py"))
        if 'if __name__ == "__main__":' in path.read_text(encoding="utf-8")
    }


def read_summary(script: Path) -> str:
    docstring = ast.get_docstring(ast.parse(script.read_bytes())) or ""
    return docstring.partition("\n")[0]


def run_script(script: Path) -> int:
    """Run `script` under a Markdown heading, and return its exit status."""
    print(f"## {script.stem}\n\n{read_summary(script)}\n", flush=True)
    start_time = time.monotonic()
    exit_status = subprocess.run([sys.executable, script]).returncode
    outcome = f"**Failed** with status {exit_status} after" if exit_status else "Took"
    print(f"{outcome} {time.monotonic() - start_time:.0f} s.\n", flush=True)
    return exit_status


def main() -> None:
    scripts = find_scripts(Path(__file__).parent)
    listing = "\n".join(f"  {name:18} {read_summary(path)}" for name, path in scripts.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help="names or name prefixes; by default, all")
    prefixes = tuple(parser.parse_args().names) or ("",)
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in scripts):
            parser.error(f"no benchmark starts with {prefix!r}; choose from {', '.join(scripts)}")
    selected_names = [name for name in scripts if name.startswith(prefixes)]
    if failed_names := [name for name in selected_names if run_script(scripts[name]) != 0]:
        sys.exit(f"Failed: {', '.join(failed_names)}")


if __name__ == "__main__":
    main()
