/** The words and quoted phrases of a search. */
export function searchTerms(search: string): string[] {
  return [...search.matchAll(/"([^"]+)"|[^\s"]+/g)].map((match) => match[1] ?? match[0]);
}

export function Highlight({ text, search }: { text: string; search?: string | null }) {
  const terms = searchTerms(search ?? "").sort((a, b) => b.length - a.length);
  if (terms.length === 0) return <>{text}</>;
  const parts = text.split(new RegExp(`(${terms.map(RegExp.escape).join("|")})`, "iu"));
  return <>{parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}</>;
}
