// The types that are only about the page. Those of the server's calls are generated, in types.d.ts.

type View = (parameters: URLSearchParams, state: Now | Error) => Promise<import("./dom.js").Child[]>;
