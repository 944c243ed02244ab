"""Real servers on loopback. `.ci/install-servers` installs them."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import require_model

SERVERS_DIRECTORY = Path(
    os.environ.get("KGE_TEST_SERVERS", "~/.cache/kge-test-servers")
).expanduser()
MEDIAWIKI_DIRECTORY = Path("/usr/share/mediawiki")

# Title: (item, text).
WIKI_PAGES = {
    "Rheinland": ("Q152243", "Die größte Stadt ist Köln, englisch Cologne, am Rhein."),
    "Mailand": ("Q490", "Mailand, englisch Milan, liegt in Italien."),
    "Merkur (Mythologie)": ("Q1150", "Merkur, englisch Mercury, ist ein Gott."),
    "Philosophie": ("Q5891", "Douglas Adams schrieb über das Universum, englisch universe."),
}


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_server(command, health_url, **options):
    discard_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **discard_output, **options) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, f"{command[0]} exited"
                with suppress(OSError), urllib.request.urlopen(health_url, timeout=10):
                    break
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def convert_smollm(output_directory):
    """Convert SmolLM2-135M, and only that model, to GGUF: llama.cpp's package has no converter."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    name = require_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    directory = Path(
        snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    )
    writer = gguf.GGUFWriter(output_directory / "smol.gguf", "llama")
    metadata = {
        "block_count": 30,
        "context_length": 8192,
        "embedding_length": 576,
        "feed_forward_length": 1536,
        "head_count": 9,
        "head_count_kv": 3,
        "rope_freq_base": 1e5,
        "layer_norm_rms_eps": 1e-5,
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
    }
    for name, value in metadata.items():
        getattr(writer, f"add_{name}")(value)
    vocabulary = json.loads((directory / "vocab.json").read_bytes())
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3] * 17 + [1] * (len(vocabulary) - 17))  # 17 control tokens.
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 30)
    for name, tensor in load_file(directory / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp orders RoPE's halves differently.
            tensor = tensor.reshape(-1, 2, 32, 576).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(names.get_name(name, (".weight",)), tensor.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def run_llama_server(directory):
    """Serve the model in `directory`, converting it first if the directory has none."""
    program = SERVERS_DIRECTORY / "llama" / "bin" / "llama-server"
    if not (program := program if program.exists() else shutil.which("llama-server")):
        pytest.skip("llama-server is not installed")
    if not (model_file := directory / "smol.gguf").exists():
        convert_smollm(directory)
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} -c 2048 -t 1 -np 1 --offline --no-webui --no-warmup"
    # conda-forge's build emulates float16, so the weights and the attention cache are float32.
    options += " -fa off -ctk f32 -ctv f32"
    with run_server([program, "-m", model_file, *options.split()], f"{url}/health"):
        yield SimpleNamespace(url=url)


@pytest.fixture(scope="session")
def llama(build_once):
    with run_llama_server(build_once(convert_smollm)) as server:
        yield server


@contextmanager
def run_mediawiki_server(directory, pages):
    if not (MEDIAWIKI_DIRECTORY.is_dir() and shutil.which("php")):
        pytest.skip("MediaWiki is not installed")
    address = f"127.0.0.1:{find_free_port()}"
    settings = directory / "LocalSettings.php"
    environment = os.environ | {"MW_CONFIG_FILE": str(settings)}

    def run_maintenance_script(script, *arguments, text=""):
        command = ["php", MEDIAWIKI_DIRECTORY / "maintenance" / script, *arguments]
        subprocess.run(
            command, input=text.encode(), env=environment, check=True, capture_output=True
        )

    path_options = [
        "--dbpath",
        directory,
        "--confpath",
        directory,
        "--server",
        f"http://{address}",
        "--scriptpath",
        "",
    ]
    run_maintenance_script(
        "install.php",
        "--dbtype",
        "sqlite",
        *path_options,
        "--pass",
        "test-admin-pass",
        "Test",
        "Admin",
    )
    with settings.open("a") as file:
        file.write(
            f"$wgCacheDirectory='{directory}/cache'; $wgDBerrorLog=false; $wgDebugLogGroups=[];"
        )
        file.write("wfLoadExtension('TextExtracts'); $wgJobRunRate=0;")
    for title, (_, text) in pages.items():
        run_maintenance_script("edit.php", "-u", "Admin", title, text=text)
    # On Wikipedia, the Wikibase client sets this property.
    with closing(sqlite3.connect(directory / "my_wiki.sqlite")) as database, database:
        database.executemany(
            "INSERT INTO page_props SELECT page_id, 'wikibase_item', ?, NULL "
            "FROM page WHERE page_title = ?",
            [(item, title.replace(" ", "_")) for title, (item, _) in pages.items()],
        )
    api = f"http://{address}/api.php"
    with run_server(["php", "-S", address, "-t", MEDIAWIKI_DIRECTORY], api, env=environment):
        yield SimpleNamespace(url=f"http://{address}", api=api)


@pytest.fixture(scope="session")
def mediawiki(tmp_path_factory):
    with run_mediawiki_server(tmp_path_factory.mktemp("mediawiki"), WIKI_PAGES) as server:
        yield server


@pytest.fixture(scope="session")
def searx(mediawiki, tmp_path_factory):
    """A searx server whose only engine is the test wiki; the public engines are removed."""
    import yaml

    if not shutil.which("searx-run"):
        pytest.skip("searx is not installed")
    settings = yaml.safe_load(Path("/usr/share/doc/searx/examples/settings.yml").read_text())
    del settings["checker"]
    port = find_free_port()
    settings["server"] |= {"secret_key": "test", "port": port, "bind_address": "127.0.0.1"}
    settings["enabled_plugins"], settings["search"]["autocomplete"] = [], ""
    query = (
        "action=query&format=json&formatversion=2&generator=search&gsrwhat=text&gsrsearch={query}"
    )
    query += "&prop=info|extracts&inprop=url&exintro=1&explaintext=1"
    settings["engines"] = [
        {
            "name": "wiki",
            "shortcut": "w",
            "engine": "json_engine",
            "categories": "general",
            "enable_http": True,
            "timeout": 10,
            "search_url": f"{mediawiki.api}?{query}",
            "results_query": "query/pages",
            "url_query": "fullurl",
            "title_query": "title",
            "content_query": "extract",
        }
    ]
    file = tmp_path_factory.mktemp("searx") / "settings.yml"
    file.write_text(yaml.safe_dump(settings))
    url = f"http://127.0.0.1:{port}"
    with run_server(["searx-run"], url, env=os.environ | {"SEARX_SETTINGS_PATH": str(file)}):
        yield SimpleNamespace(url=url)
