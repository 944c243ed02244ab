"""Tests that apply to both subprocess workers and Ray workers."""

import os
import signal
import threading
import time

import kge
from tests.fakes import Response, get_chat_requests
from tests.helpers import get_proposal_values, make_item, read_run_results
from tests.pipeline.helpers import (
    HIDDEN_LABEL_COUNT,
    LLM_RESPONSE,
    add_llm_source,
    write_town_input,
)


class SharedWorkerTests:
    """A subclass defines the fixtures `worker_options`, for two workers, and `nllb_path`."""

    def test_results_match_local_run_when_worker_is_killed(self, worker_options, probe):
        job = {"inputs": write_town_input(1500), "to": "de,sw"}
        kge.enhance(**job, config=probe.make_config(), run="local", workers=0)
        assert not probe.get_process_ids("started")
        crashing_config = probe.make_config(crash_on="Q1700", max_crashes=1)
        kge.enhance(**job, config=crashing_config, run="distributed", **worker_options)
        summary, lines = read_run_results("distributed")
        assert (summary, lines) == read_run_results("local")
        assert len(lines) == 500 + 1500
        assert '"classes":"city"' in lines[0]
        assert len(probe.get_process_ids("died")) == 1
        assert len(probe.get_process_ids("started")) <= 3  # Two workers and one replacement.
        surviving_ids = probe.get_process_ids("answered") - probe.get_process_ids("died")
        assert surviving_ids <= probe.get_process_ids("closed")

        # Re-ranking also gives the same results in workers.
        for run, options in (("local", {"workers": 0}), ("distributed", worker_options)):
            kge.enhance(**job, config=probe.make_config(), run=run, rho=9, **options)
        assert read_run_results("distributed") == read_run_results("local") != (summary, lines)

    def test_model_answers_match_local_run_and_are_cached(self, worker_options, nllb_path):
        items = [
            make_item("Q1", {"en": "Vienna"}, {"en": "city"}),
            make_item("Q2", {"en": "Moscow"}, {"en": "city"}),
        ]
        sources = {"mt": {"type": "translation", "model": str(nllb_path), "from": ["en"]}}
        job = {"inputs": items, "to": "ru", "config": {"sources": sources}, "min_confidence": 0}
        first_run = kge.enhance(**job, run="first", **worker_options)
        second_run = kge.enhance(**job, run="second", **worker_options)
        kge.enhance(**job, run="local")
        assert get_proposal_values(first_run) == ["Вена", "Москва"]
        assert read_run_results("first") == read_run_results("second") == read_run_results("local")
        assert first_run.summary.sources["mt"].effort["calls"] > 0
        assert "calls" not in second_run.summary.sources["mt"].effort

    def test_rate_and_concurrency_limits_apply_across_workers(self, worker_options, probe, serve):
        request_lock, arrival_times = threading.Lock(), []

        def reject_concurrent_requests(request):
            if not request_lock.acquire(blocking=False):
                return Response("", 400)
            if request.body:
                arrival_times.append(time.monotonic())
            time.sleep(0.002)
            request_lock.release()
            return LLM_RESPONSE

        server = serve(reject_concurrent_requests)
        config = add_llm_source(probe.make_config(), server, concurrency=1, per_minute=6000)
        assert kge.enhance(write_town_input(300), "de", config=config, **worker_options).summary.ok
        assert len(arrival_times) == 300 + HIDDEN_LABEL_COUNT
        assert arrival_times[-1] - arrival_times[0] >= 0.9 * 299 * 60 / 6000

    def test_killed_workers_neither_exceed_budget_nor_repeat_requests(
        self, worker_options, probe, serve
    ):
        def kill_workers_at_request_40(request):
            if len(server.requests) == 40:
                for process_id in probe.get_process_ids("answered"):
                    os.kill(process_id, signal.SIGKILL)
            return LLM_RESPONSE

        server = serve(kill_workers_at_request_40)
        job = {"inputs": write_town_input(300), "to": "de", "run": "run", **worker_options}
        config = add_llm_source(probe.make_config(), server, concurrency=1)
        summary = kge.enhance(**job, config=config | {"budget": {"requests": 200}}).summary
        assert "budget" in summary.stopped
        assert len(get_chat_requests(server)) == summary.sources["llm"].effort["requests"] == 200
        assert probe.get_process_ids("started") - probe.get_process_ids("closed")
        assert kge.enhance(**job, config=config | {"budget": {"requests": 400}}).summary.ok
        chat_requests = get_chat_requests(server)
        assert len(chat_requests) == len(set(map(str, chat_requests))) == 300 + HIDDEN_LABEL_COUNT
