import { ListTree } from "lucide-preact";
import { useState } from "preact/hooks";
import { access } from "../data/http";
import { root } from "../data/place";
import { CopyButton } from "../ui/CopyButton";
import { Notice } from "../ui/Notice";

const quoted = (word: string) => (/^[\w:/.,=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function recipes(project: string | null) {
  const url = root.href.slice(0, -1);
  const token = access.value.token && "YOUR_TOKEN";
  const exports = (variables: Record<string, string | null>) =>
    Object.entries(variables)
      .map(([name, value]) => (value ? `export ${name}=${quoted(value)}\n` : ""))
      .join("");
  return [
    {
      label: "Python",
      about: "Calls to OpenAI, Anthropic, LangChain and LangGraph are traced with no change to your program.",
      code: `${exports({ RUNTREE_PROJECT: project, RUNTREE_TOKEN: token })}runtree run --db ${quoted(url)} app.py`,
    },
    {
      label: "LangSmith SDKs",
      about: "Set these for a program that uses LangSmith's SDK, in any language.",
      code: exports({
        LANGSMITH_TRACING: "true",
        LANGSMITH_ENDPOINT: url,
        LANGSMITH_API_KEY: token ?? "none",
        LANGSMITH_PROJECT: project,
      }),
    },
    {
      label: "OpenTelemetry",
      about: "Set these for a program that exports OTLP over HTTP.",
      code: exports({
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/v1/traces`,
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/protobuf",
        OTEL_EXPORTER_OTLP_TRACES_HEADERS: token && `x-api-key=${token}`,
        OTEL_SERVICE_NAME: project,
      }),
    },
  ];
}

/** What an empty store, or an empty project, shows. */
export function FirstTrace({ project }: { project: string | null }) {
  const [chosen, choose] = useState(0);
  const all = recipes(project);
  const { about, code = "" } = all[chosen] ?? {};
  return (
    <Notice icon={ListTree} title={project ? `No traces in ${project} yet` : "Send your first trace"}>
      <p>A trace appears here as soon as it starts.</p>
      <div class="recipes">
        <fieldset class="segments" aria-label="Ways to send traces">
          {all.map(({ label }, index) => (
            <button key={label} type="button" aria-pressed={index === chosen} onClick={() => choose(index)}>
              {label}
            </button>
          ))}
        </fieldset>
        <div class="recipe">
          <pre>{code.trim()}</pre>
          <CopyButton text={code.trim()} label="Copy the commands" />
        </div>
        <p class="faint">{about}</p>
      </div>
    </Notice>
  );
}
