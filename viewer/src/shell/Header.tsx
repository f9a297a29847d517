import { ChartColumn, ListTree, LogOut, MessagesSquare, WifiOff } from "lucide-preact";
import { useRef } from "preact/hooks";
import { useCell } from "../data/cell";
import { useLoad } from "../data/hooks";
import { access, setToken } from "../data/http";
import { connection } from "../data/live";
import { queries } from "../data/queries";
import { saved } from "../data/source";
import { changed, href, Link, navigate, useRoute } from "../router";
import { ThemeButton } from "./ThemeButton";

const SECTIONS = [
  { path: "/", label: "Traces", icon: ListTree },
  { path: "/threads", label: "Threads", icon: MessagesSquare },
  { path: "/charts", label: "Charts", icon: ChartColumn },
];

export function Header() {
  const { path, params } = useRoute();
  const section = SECTIONS.find((each) => each.path === path);
  // One trace's address names no project, and the way back should lead to the one that was open.
  const project = useRef<string | null>(null);
  if (section) project.current = params.get("project");

  function choose(name: string): void {
    navigate(
      section
        ? href(path, changed(params, { project: name, open: null, of: null }))
        : href("/", { project: name }),
    );
  }

  return (
    <header class="app-header">
      <span class="brand">
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <rect width="24" height="24" rx="6" />
          <path d="M6 7h12M9 12h6M12 17h6" />
        </svg>
        <span>runtree</span>
      </span>
      {saved ? (
        <span class="badge">Saved trace</span>
      ) : (
        <>
          <ProjectPicker project={project.current} choose={choose} />
          <nav aria-label="Sections">
            {SECTIONS.map(({ path: to, label, icon: Icon }) => (
              <Link
                key={to}
                href={href(to, { project: project.current })}
                aria-current={to === (section?.path ?? "/") ? "page" : undefined}
              >
                <Icon />
                <span>{label}</span>
              </Link>
            ))}
          </nav>
        </>
      )}
      <span class="app-header-end">
        {!saved && access.value.token && (
          <button
            type="button"
            class="button quiet square"
            title="Forget the token"
            aria-label="Forget the token"
            onClick={signOut}
          >
            <LogOut />
          </button>
        )}
        <ThemeButton />
      </span>
    </header>
  );
}

function signOut(): void {
  setToken(null);
  location.reload();
}

function ProjectPicker({ project, choose }: { project: string | null; choose(name: string): void }) {
  // If this fails, so does the view below, which says why.
  const { data = [], reload } = useLoad(queries.projects, []);
  const names = new Set([...data.map(({ name }) => name), ...(project ? [project] : [])].sort());
  return (
    <select
      class="field project-picker"
      aria-label="Project"
      value={project ?? ""}
      onPointerEnter={reload}
      onFocus={reload}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      <option value="">All projects</option>
      {[...names].map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function ConnectionBanner() {
  const isLost = useCell(connection) === "lost";
  return (
    <div aria-live="polite">
      {isLost && (
        <p class="banner">
          <WifiOff />
          The connection to the server is lost. This page will catch up when it returns.
        </p>
      )}
    </div>
  );
}
