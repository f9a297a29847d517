/** The bodies of the server's API, as in `runtree/store/results.py`. Times are ISO 8601 text. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const STATUSES = ["running", "ok", "error", "cancelled", "interrupted", "abandoned"] as const;
export type Status = (typeof STATUSES)[number];

export const RUN_TYPES = [
  "chain",
  "llm",
  "chat_model",
  "tool",
  "prompt",
  "parser",
  "retriever",
  "embedding",
] as const;
export type RunType = (typeof RUN_TYPES)[number];

export interface Usage {
  input_tokens?: number;
  output_tokens?: number;
  total_tokens?: number;
  cost?: number | null;
  [detail: string]: Json | undefined;
}

export interface Match {
  span_id: string;
  name: string;
  text: string;
}

export interface Trace {
  trace_id: string;
  name: string;
  status: Status;
  project: string;
  start_time: string;
  duration_ms: number | null;
  run_count: number;
  error_count: number;
  input_tokens: number | null;
  output_tokens: number | null;
  total_tokens: number | null;
  cost: number | null;
  unpriced_calls: number;
  time_to_first_token_ms: number | null;
  thread_id: string | null;
  user_id: string | null;
  input_preview: string;
  output_preview: string;
  feedback: Record<string, number | null>;
  match: Match | null;
}

/** A field that has its default, such as a `depth` of 0, is left out. */
export interface RunRow {
  trace_id: string;
  span_id: string;
  id: string;
  parent_span_id?: string;
  name: string;
  run_type: RunType;
  status: Status;
  project: string;
  start_time: string;
  duration_ms?: number;
  time_to_first_token_ms?: number;
  model?: string;
  tags?: string[];
  usage?: Usage;
  error?: string;
  depth?: number;
  is_error_origin?: boolean;
  total_usage?: Usage;
  match?: Match;
}

/** A whole run. Its times are microseconds since the epoch. */
export interface RunEntry {
  trace_id: string;
  span_id: string;
  id?: string;
  parent_span_id?: string;
  parent_run_id?: string;
  name?: string;
  run_type?: RunType;
  status?: Status;
  start_us?: number;
  end_us?: number;
  first_token_us?: number;
  project?: string;
  inputs?: JsonObject;
  outputs?: JsonObject;
  error?: JsonObject;
  tags?: string[];
  metadata?: JsonObject;
  events?: JsonObject[];
  usage?: Usage;
  model?: string;
}

export interface Feedback {
  id: string;
  run_id: string;
  trace_id: string | null;
  key: string;
  time: string;
  score: number | null;
  value: Json;
  comment: string | null;
  correction: Json;
}

export interface NewFeedback {
  run_id: string;
  key: string;
  score?: number;
  value?: Json;
  comment?: string;
}

export interface Tree {
  trace: Trace;
  runs: RunRow[];
  feedback: Feedback[];
}

export interface Located {
  trace_id: string;
  span_id: string | null;
  project: string;
}

export interface Group {
  keys: (string | null)[];
  count: number;
  errors: number;
  error_rate: number;
  p50_ms: number | null;
  p95_ms: number | null;
  first_token_p50_ms: number | null;
  first_token_p95_ms: number | null;
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
  unpriced_calls: number;
}

export interface Thread {
  thread_id: string;
  project: string;
  user_id: string | null;
  trace_count: number;
  error_count: number;
  start_time: string;
  last_time: string;
  total_tokens: number | null;
  cost: number | null;
  input_preview: string;
}

export interface Project {
  name: string;
  trace_count: number;
  last_time: string;
}

export interface Changes {
  cursor: string;
  traces: Trace[];
  deleted: Located[];
  speaking: Located[];
}

/** Replaces all that a run has said from `offset`, which counts code points and not UTF-16 units. */
export interface TextPiece {
  span_id: string;
  offset: number;
  text: string;
}

export interface Page<T> {
  items: T[];
  next: string | null;
}
