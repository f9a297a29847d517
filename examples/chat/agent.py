"""The agent: a loop around the plain OpenAI client, with two tools."""

import asyncio
import uuid
from typing import Any

from openai import AsyncOpenAI
from pydantic import BaseModel, ValidationError

import runtree

INSTRUCTIONS = (
    "You are the support agent of a tea shop. Look an order up before you speak of it. "
    "Refund an order only if the customer asks for that. Be brief, and write plain text."
)
MOST_STEPS = 6
ORDERS = {
    17: {"item": "a blue teapot", "dollars": 40, "status": "delivered, and reported broken"},
    23: {"item": "a tin of jasmine tea", "dollars": 12, "status": "on its way, due on Friday"},
}


class OrderArguments(BaseModel):
    number: int


class Chat:
    def __init__(self, client: AsyncOpenAI, model: str) -> None:
        self.client = client
        self.model = model
        self.thread_id = uuid.uuid7()
        self.messages: list[Any] = [{"role": "system", "content": INSTRUCTIONS}]
        self.orders = {number: dict(order) for number, order in ORDERS.items()}
        self.tools = {"find_order": self.find_order, "refund": self.refund}
        self.decisions: dict[str, asyncio.Future[bool]] = {}
        self.reply: runtree.Stream[runtree.StreamEvent] | None = None

    @runtree.trace
    async def answer(self, question: str) -> str:
        self.messages.append({"role": "user", "content": question})
        for _ in range(MOST_STEPS):
            message = await self.ask_model()
            results = [await self.call_tool(call) for call in message.get("tool_calls", [])]
            self.messages += [message, *results]  # together: servers refuse a call without its result
            if not results:
                runtree.event("usage", runtree.current_run().total_usage)
                return message["content"]
        raise RuntimeError(f"the model was still calling tools after {MOST_STEPS} steps")

    async def ask_model(self) -> dict[str, Any]:
        """Its tokens reach the browser by themselves, since the client is instrumented."""
        schema = OrderArguments.model_json_schema()
        tools = [
            {
                "type": "function",
                "function": {"name": name, "description": tool.__doc__, "parameters": schema},
            }
            for name, tool in self.tools.items()
        ]
        async with self.client.chat.completions.stream(
            model=self.model, messages=self.messages, tools=tools, stream_options={"include_usage": True}
        ) as stream:
            await stream.until_done()
        said = stream.current_completion_snapshot.choices[0].message
        fields = {"id": True, "type": True, "function": {"name", "arguments"}}
        calls = [call.model_dump(include=fields) for call in said.tool_calls or []]
        return {"role": "assistant", "content": said.content or ""} | ({"tool_calls": calls} if calls else {})

    async def call_tool(self, call: dict[str, Any]) -> dict[str, Any]:
        """A model's mistakes go back to it, so that it can try again."""
        name = call["function"]["name"]
        try:
            number = OrderArguments.model_validate_json(call["function"]["arguments"]).number
        except ValidationError:
            result = 'The arguments must be like {"number": 17}.'
        else:
            result = await self.tools[name](number) if name in self.tools else f"There is no tool {name}."
        return {"role": "tool", "tool_call_id": call["id"], "content": result}

    @runtree.trace(run_type="tool")
    async def find_order(self, number: int) -> str:
        """Look up an order by its number."""
        if (order := self.orders.get(number)) is None:
            return f"There is no order {number}."
        return f"Order {number} is {order['item']} for ${order['dollars']}. It is {order['status']}."

    @runtree.trace(run_type="tool")
    async def refund(self, number: int) -> str:
        """Refund an order. The customer is asked to approve it first."""
        order = self.orders.get(number)
        if order is None or order["status"] == "refunded":
            return f"There is nothing to refund for order {number}."
        if not await self.is_approved(f"Refund ${order['dollars']} for order {number}, {order['item']}?"):
            return "The refund was declined, so nothing has changed."
        order["status"] = "refunded"
        return f"${order['dollars']} is on its way back to the card that paid."

    async def is_approved(self, question: str) -> bool:
        """Heartbeats keep the stream open for as long as the person takes."""
        approval_id = str(uuid.uuid4())
        decision = self.decisions[approval_id] = asyncio.get_running_loop().create_future()
        try:
            runtree.event("approval", {"id": approval_id, "question": question})
            return await decision
        finally:
            del self.decisions[approval_id]
