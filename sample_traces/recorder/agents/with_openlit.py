import os
from pathlib import Path

import desk
import openlit
from openai import OpenAI

# Without a price list of its own, OpenLIT fetches one.
(prices := Path.home() / "prices.json").write_text("{}")
openlit.init(application_name=os.environ["OTEL_SERVICE_NAME"], pricing_json=str(prices), disable_metrics=True)
complete = desk.streamed_by(OpenAI().chat.completions.create)
tools = {tool.__name__: tool for tool in desk.TOOLS}
messages = [{"role": "system", "content": desk.LIBRARIAN}]


@openlit.trace
def librarian(prompt):
    messages.append({"role": "user", "content": prompt})
    return desk.tool_loop(complete, tools, messages)


async def ask(conversation, prompt):
    librarian(prompt)


desk.serve(ask)
