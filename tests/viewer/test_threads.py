"""The traces of a conversation, read as a chat."""

from playwright.sync_api import expect

from tests.viewer.pages import root_run, write

CHAT = """
    import runtree

    @runtree.trace(run_type="chat_model")
    def model(messages):
        yield "Take "
        input()
        yield "an **umbrella**."

    @runtree.trace
    def chat(messages):
        return "".join(model(messages))

    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi there"}]
    with runtree.tracing(thread_id="weather"):
        chat([*history, {"role": "user", "content": "Will it rain?"}])
"""


def turn(project, thread, question, answer, **fields):
    values = {"inputs": {"question": question, "retries": 2}, "outputs": {"answer": answer, "cached": False}}
    return root_run("chat", project, metadata={"thread_id": thread}, **values | fields)


def test_a_thread_shows_each_turn_once_and_grows_live(page, server, project, start_program):
    write(server, [turn(project, "weather", "Hello", "Hi there")])
    page.goto(f"{server.url}/threads?project={project}")
    page.get_by_role("link", name="Hello").click()
    questions, answers = page.locator(".turn-question"), page.locator(".turn-answer")
    expect(answers).to_have_text(["Reply:Hi there"])

    program = start_program(CHAT, server.db)
    expect(answers).to_have_text(["Reply:Hi there", "Reply:Take"])
    program.stdin.write("\n")
    expect(answers.locator("strong")).to_have_text("umbrella")
    expect(questions).to_have_text(["User:Hello", "User:Will it rain?"])
    expect(page.get_by_role("list", name="Threads")).to_contain_text("2 turns")


def test_a_long_thread_starts_at_its_end_and_loads_earlier_turns(page, server, project):
    write(server, [turn(project, "long", f"question {number}", f"answer {number}") for number in range(45)])
    error = {"type": "TimeoutError", "message": "no answer"}
    write(server, [turn(project, "long", "the last", None, outputs=None, error=error)])
    page.goto(f"{server.url}/threads?project={project}&thread=long")
    turns = page.locator(".turn")
    expect(turns).to_have_count(20)
    expect(page.get_by_text("TimeoutError: no answer")).to_be_in_viewport()
    for count in (40, 46):
        page.get_by_role("button", name="Show earlier turns").click()
        expect(turns).to_have_count(count)
    expect(turns.first).to_contain_text("User:question 0Reply:answer 0")
    write(server, [turn(project, "long", "one more", "and its answer")])
    expect(turns).to_have_count(47)


def test_two_projects_may_use_one_thread_id(page, server, project):
    write(server, [turn(f"{project}-{side}", project, f"asked in {side}", "yes") for side in "ab"])
    page.goto(f"{server.url}/threads?q={project}")
    page.get_by_role("link", name="asked in a").click()
    expect(page.locator(".turn-question")).to_have_text(["User:asked in a"])


def test_an_unknown_thread(page, server):
    page.goto(f"{server.url}/threads?open=nothing")
    expect(page.get_by_role("alert")).to_contain_text("No such thread")
