"""A shop's support agent, with a scripted model that needs no key.

Watch it work: runtree run --ui examples/support_agent.py
"""

import json
import time

import runtree

SYSTEM = (
    "You help the customers of an outdoor shop. Check the order and the policy before you promise anything."
)
QUESTION = "My tent was due on Monday and it still isn't here. We leave on Friday. Can you help?"
ANSWER = """Sorry for the wait. Order **A-1042** is held at the Leeds depot, so I have sent a replacement.

| | Original | Replacement |
|---|---|---|
| Item | Ridge 2 tent | Ridge 2 tent |
| Arrives | Unknown | **Thursday, before noon** |

It costs you nothing. If the first parcel turns up, simply refuse it."""
SCRIPT = iter(
    [
        ("", {"get_order": {"customer": "c-381"}, "search_policies": {"query": "late delivery"}}),
        ("The order has shipped, so I'll ask the carrier.", {"track_parcel": {"number": "PX99120"}}),
        (
            "The parcel is four days late, and the policy allows a free replacement after three.",
            {"send_replacement": {"order": "A-1042", "shipping": "express"}},
        ),
        (ANSWER, {}),
    ]
)


@runtree.trace(run_type="chat_model")
def model(messages):
    text, calls = next(SCRIPT)
    time.sleep(0.25)
    for word in text.split(" "):
        time.sleep(0.012)
        yield {"role": "assistant", "content": f"{word} " if text else ""}
    for name, arguments in calls.items():
        time.sleep(0.08)
        call = {"id": f"call_{name}", "name": name, "arguments": arguments}
        yield {"role": "assistant", "content": "", "tool_calls": [call]}
    tokens = {"input_tokens": 400 + len(str(messages)) // 4, "output_tokens": len(f"{text}{calls}") // 4}
    runtree.current_run().set_usage(model="gpt-4o", **tokens)


@runtree.trace(run_type="tool")
def get_order(customer):
    time.sleep(0.09)
    return {"order": "A-1042", "item": "Ridge 2 tent", "status": "shipped", "parcel": "PX99120"}


@runtree.trace(run_type="embedding")
def embed(text):
    time.sleep(0.06)
    runtree.current_run().set_usage(model="text-embedding-3-small", input_tokens=3)
    return [0.021, -0.114, 0.087]


@runtree.trace(run_type="retriever")
def search_policies(query):
    embed(query)
    time.sleep(0.07)
    return [
        {
            "page_content": "A parcel that is three days late is replaced free.",
            "metadata": {"page": "delays"},
        },
        {"page_content": "Express orders placed by 4 pm arrive next day.", "metadata": {"page": "shipping"}},
    ]


@runtree.trace(run_type="tool")
def ask_carrier(number, region):
    if region == "eu-west":
        time.sleep(0.4)
        raise TimeoutError("the carrier did not answer within 400 ms")
    time.sleep(0.15)
    return {"state": "held", "place": "Leeds depot", "days_late": 4}


@runtree.trace(run_type="tool")
def track_parcel(number):
    try:
        return ask_carrier(number, "eu-west")
    except TimeoutError:
        return ask_carrier(number, "eu-north")


@runtree.trace(run_type="tool")
def send_replacement(order, shipping):
    time.sleep(0.18)
    return {"order": "A-1077", "arrives": "Thursday, before noon", "charge": 0}


TOOLS = {tool.__name__: tool for tool in (get_order, search_policies, track_parcel, send_replacement)}


@runtree.trace
def support_agent(question):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    while True:
        chunks = list(model(messages))
        text = "".join(chunk["content"] for chunk in chunks).strip()
        calls = [call for chunk in chunks for call in chunk.get("tool_calls", ())]
        if not calls:
            return text
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        for call in calls:
            result = TOOLS[call["name"]](**call["arguments"])
            messages.append({"role": "tool", "content": json.dumps(result), "tool_call_id": call["id"]})


if __name__ == "__main__":
    with runtree.tracing(thread_id="ticket-5521", user_id="c-381"):
        print(support_agent(QUESTION))
