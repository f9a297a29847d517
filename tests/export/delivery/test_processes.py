import signal
import socket
import textwrap
import urllib.error
import urllib.request
from compression import zstd
from contextlib import suppress

import pytest

FOUR = ["0", "1", "2", "3"]


@pytest.mark.parametrize("setting", ["code", "variables"])
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_runs_arrive_once(backend, method, setting):
    source = f"""
        import multiprocessing

        if __name__ == "__main__":
            if {setting == "code"}:
                runtree.configure(handlers=[exporter()])
            make("parent")
            context = multiprocessing.get_context("{method}")
            process = context.Process(target=make, args=["child"])
            process.start()
            with context.Pool(2) as pool:  # whose end sends SIGTERM
                pool.map(make, range(4))
            process.join()
    """
    backend.run(source, attach=False, env=backend.variables if setting == "variables" else {})
    assert (backend.names(), backend.spooled()) == ([*FOUR, "child", "parent"], [])


def test_forks_in_the_middle_of_a_delivery(backend):
    source = """
        for number in range(20):
            make(*[f"parent {number}.{each}" for each in range(50)], size=2000)
            if (pid := os.fork()) == 0:
                make(f"child {number}")
                sys.exit()
            os.waitpid(pid, 0)
    """
    backend.run(source)
    assert len(set(backend.names())) == len(backend.names()) == 20 * 51


@pytest.mark.parametrize("options", [[], ["--preload"]])
def test_gunicorn_workers(backend, options):
    backend.write("""
        def application(environ, start_response):
            make(environ["PATH_INFO"][1:])
            start_response("200 OK", [])
            return []
    """)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    server = backend.launch(
        *("-m", "gunicorn", "app", "--bind", address, "--workers=2", "--max-requests=3", *options),
        env={"HOME": str(backend.folder)},
    )
    try:
        assert any("Listening at" in line for line in server.stderr)
        for name in FOUR:
            urllib.request.urlopen(f"http://{address}/{name}", timeout=30).close()
    finally:
        server.terminate()
        server.communicate(timeout=40)
    assert backend.names() == FOUR


@pytest.mark.parametrize("options", [[], ["--workers=2"]])
def test_uvicorn_stopped_during_an_outage(backend, options):
    source = """
        async def application(scope, receive, send):
            with runtree.tracing(handlers=[exporter()]):  # uvicorn has taken SIGTERM by now
                make(scope["path"][1:])
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})
    """
    backend.write(source, attach=False)
    backend.server.hang()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = backend.launch("-m", "uvicorn", "app:application", f"--port={port}", "--lifespan=off", *options)
    try:
        ready = "Started server process" if options else "Uvicorn running"
        assert any(ready in line for line in server.stderr)
        for name in FOUR:
            backend.until(lambda name=name: answers(f"http://127.0.0.1:{port}/{name}"))
    finally:
        server.terminate()
        server.communicate(timeout=40)
    backend.server.recover()
    backend.run("")
    assert backend.names() == FOUR


def answers(url):
    with suppress(urllib.error.URLError), urllib.request.urlopen(url, timeout=30):
        return True
    return False


@pytest.mark.parametrize("is_up", [True, False])
def test_sigterm_ends_open_runs_and_still_kills(backend, is_up):
    if not is_up:
        backend.server.hang()
    process = backend.start("""
        with runtree.span("open"):
            make(*range(4))
            print("ready")
            time.sleep(60)
        print("went on")
    """)
    process.stdout.readline()
    process.terminate()
    printed, warnings = process.communicate(timeout=30)
    assert (printed, process.returncode) == ("", -signal.SIGTERM), warnings
    if not is_up:
        backend.server.recover()
        backend.run("")
    assert backend.names() == [*FOUR, "open"]
    assert "cancelled" in backend.text_of("open")


@pytest.mark.parametrize("attempt", range(2))
def test_sigterm_in_a_busy_program_loses_no_run(backend, attempt):
    process = backend.start("""
        @runtree.trace
        def step():
            os.write(1, b".")

        while True:
            step()
            sum(range(2000))
    """)
    printed = process.stdout.read(200 + attempt * 57)
    process.terminate()
    printed += process.stdout.read()
    assert process.wait(30) == -signal.SIGTERM
    assert len(backend.names()) - len(printed) in (0, 1)


def test_sigterm_inside_the_programs_logging_does_not_hang(backend):
    """A delivery thread that warns needs the log handler's lock, which the interrupted code holds."""
    backend.spool.write_text("a file where the folder should be")
    backend.fail(503, retry_after=60)
    process = backend.start("""
        import logging, signal
        from runtree.export import outbox
        outbox.MEMORY_BYTES = 0

        class Slow(logging.StreamHandler):
            def emit(self, record):
                if record.name == "root":
                    make(0)
                    while not tracer.counts.dropped:
                        time.sleep(0.01)
                    os.kill(os.getpid(), signal.SIGTERM)
                super().emit(record)

        logging.basicConfig(handlers=[Slow()])
        logging.warning("stopping")
        time.sleep(60)
    """)
    assert "dropped 1 run" in process.communicate(timeout=20)[1]
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_dies_of_a_sigterm_that_did_not_interrupt_its_wait(backend, method):
    """As when it comes just before the wait. Here another thread takes it."""
    source = f"""
        import multiprocessing, signal, threading

        def work(lock):
            make("task")
            threading.Timer(0.3, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
            with lock:
                pass

        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            with (lock := context.Lock()):
                worker = context.Process(target=work, args=[lock], daemon=True)
                worker.start()
                worker.join(20)
                print(worker.exitcode)
    """
    assert backend.run(source)[0] == str(-signal.SIGTERM)
    assert backend.names() == ["task"]


def test_a_child_that_is_terminated_as_it_is_forked_dies(backend):
    source = """
        import signal
        make("parent")
        for _ in range(30):
            if (pid := os.fork()) == 0:
                time.sleep(20)
                os._exit(0)
            os.kill(pid, signal.SIGTERM)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGTERM
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    assert backend.run(source) == ("set()", [])
    assert backend.names() == ["parent"]


def test_sigterm_kills_though_a_hook_waits_for_a_lock_that_it_interrupted(backend):
    process = backend.start("""
        import signal, threading
        from runtree.export import shutdown
        shutdown.SIGTERM_SECONDS = 0.3
        lock = threading.Lock()

        class Locking(runtree.CallbackHandler):
            def on_end(self, run):
                with lock:
                    pass

        with runtree.tracing(handlers=[Locking()]), runtree.span("open"), lock:
            signal.raise_signal(signal.SIGTERM)
    """)
    assert process.wait(30) == -signal.SIGTERM


def test_sigterm_kills_though_the_main_thread_blocks_it(backend):
    process = backend.start("""
        import signal, threading
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        while True:
            time.sleep(0.01)
    """)
    assert process.wait(30) == -signal.SIGTERM


def test_a_program_started_during_the_last_flush_does_not_ignore_sigterm(backend):
    process = backend.start("""
        import signal, subprocess

        class Starting(runtree.CallbackHandler):
            def on_end(self, run):
                print(subprocess.run(["sh", "-c", "kill $$"]).returncode)

        with runtree.tracing(handlers=[Starting()]), runtree.span("open"):
            signal.raise_signal(signal.SIGTERM)
    """)
    assert process.communicate(timeout=30)[0] == f"{-signal.SIGTERM}\n"


@pytest.mark.parametrize(
    "start",
    ["", "make('task')", "if os.fork(): os._exit(-os.waitstatus_to_exitcode(os.wait()[1]))\nmake('task')"],
    ids=["idle", "busy", "forked"],
)
def test_a_program_does_not_sleep_through_sigterm(backend, start):
    rest = """
        import signal, threading
        threading.Timer(0.3, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
        time.sleep(100)
    """
    process = backend.start(start + textwrap.dedent(rest))
    assert abs(process.wait(30)) == signal.SIGTERM
    assert (backend.names(), process.stderr.read()) == (["task"] if start else [], "")


def test_a_handler_that_steps_aside_after_one_sigterm_survives_it(backend):
    source = """
        import signal
        earlier = signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, earlier))
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.5)
        print("alive")
    """
    assert backend.run(source) == ("alive", [])


def test_a_programs_own_wakeup_pipe_stays(backend):
    source = """
        import signal
        os.set_blocking(own := os.pipe()[1], False)
        signal.set_wakeup_fd(own)
        runtree.configure(handlers=[exporter()])
        print(signal.set_wakeup_fd(-1) == own)
    """
    assert backend.run(source, attach=False) == ("True", [])


def test_sigterm_during_the_exit_flush(backend):
    backend.server.hang()
    process = backend.start("make(*range(4))")
    backend.until(lambda: backend.server.requests)
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM
    backend.server.recover()
    backend.run("")
    assert backend.names() == FOUR


@pytest.mark.parametrize("is_first", [True, False])
def test_a_programs_own_sigterm_handler_is_left_alone(backend, is_first):
    attach = "runtree.configure(handlers=[exporter()])\n"
    handle = textwrap.dedent("""
        import signal
        earlier = signal.signal(signal.SIGTERM, lambda *given: (callable(earlier) and earlier(*given), print("mine")))
    """)  # noqa: E501
    rest = "with runtree.span('root'): signal.raise_signal(signal.SIGTERM)"
    assert backend.run((handle + attach if is_first else attach + handle) + rest, attach=False) == (
        "mine",
        [],
    )
    assert "cancelled" not in backend.text_of("root")


@pytest.mark.parametrize("is_serverless", [True, False])
def test_only_a_serverless_root_waits_for_its_delivery(backend, is_serverless):
    source = """
        from runtree.export import batcher
        batcher.LINGER_SECONDS = 60
        with runtree.span("root"):
            make("child")
            print(tracer.counts.sent)
        os._exit(0)
    """
    env = {"AWS_LAMBDA_FUNCTION_NAME": "answer"} if is_serverless else {}
    assert backend.run(source, env=env) == ("0", [])
    assert backend.names() == (["child", "root"] if is_serverless else [])


def test_a_serverless_root_has_a_deadline(backend):
    backend.server.hang()
    source = (
        "began = time.monotonic(); make('root'); print(time.monotonic() - began, flush=True); os._exit(0)"
    )
    assert float(backend.run(source, env={"AWS_LAMBDA_FUNCTION_NAME": "answer"})[0]) < 6
    assert backend.spooled()


def test_a_run_in_the_programs_own_exit_function_arrives(backend):
    program = backend.write("make('early')")
    program.write_text("import atexit\natexit.register(lambda: make('late'))\n" + program.read_text())
    assert backend.launch(program).communicate(timeout=30) == ("", "")
    assert backend.names() == ["early", "late"]


def test_a_tracer_for_each_request_leaves_nothing_behind(backend):
    source = """
        import threading
        from runtree.export import batcher, outbox
        batcher.IDLE_SECONDS = outbox.IDLE_SECONDS = 0.1
        exporter()  # the first opens the process's one wake-up pipe
        files, most_threads = len(os.listdir("/dev/fd")), 0
        for number in range(300):
            with runtree.tracing(handlers=[exporter()]):
                make(number)
            most_threads = max(most_threads, threading.active_count())
        while threading.active_count() > 1:
            time.sleep(0.02)
        print(most_threads <= 6, len(os.listdir("/dev/fd")) - files)
    """
    assert backend.run(source, attach=False) == ("True 0", [])
    assert len(backend.names()) == 300


def test_aflush_leaves_the_loop_running(backend):
    backend.fail(503, times=1, retry_after=1)
    source = """
        import asyncio

        async def main():
            make(0)
            flushing = asyncio.create_task(runtree.aflush(30))
            await asyncio.sleep(0.05)
            print(flushing.done(), await flushing)

        asyncio.run(main())
    """
    assert backend.run(source) == ("False True", [])


def test_a_child_that_outlives_its_parent_is_in_its_tree(backend):
    source = """
        with runtree.span("root"):
            later = runtree.bind(make)
        runtree.flush()
        later("child")
    """
    backend.run(source)
    assert backend.server.tree() == [("root", ["child"])]


def test_secrets_reach_neither_the_spool_nor_the_backend(backend):
    backend.fail(503, retry_after=60)
    source = """
        key = "sk-proj-" + "a1B2" * 10
        try:
            with runtree.span("login", inputs={"password": key[-4:], "note": key}, metadata={"key": key}, tags=[key]):
                runtree.event("tried", {"with": key})
                raise ValueError(f"bad key {key}")
        except ValueError:
            pass
    """  # noqa: E501
    backend.run(source)
    [path] = backend.spooled()
    stored = zstd.decompress(path.read_bytes().partition(b"\n")[2])
    assert (b"[REDACTED]" in stored, b"a1B2" in stored) == (True, False)
    backend.server.recover()
    backend.run("")
    assert "[REDACTED]" in backend.text_of("login")
