/** The words of a search. As in the store, a quote is plain text. */
export function searchTerms(search: string): string[] {
  return search.match(/\S+/g) ?? [];
}

export function Highlight({ text, search }: { text: string; search?: string | null }) {
  const terms = searchTerms(search ?? "").sort((a, b) => b.length - a.length);
  if (terms.length === 0) return <>{text}</>;
  const parts = text.split(new RegExp(`(${terms.map(RegExp.escape).join("|")})`, "iu"));
  return <>{parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}</>;
}
