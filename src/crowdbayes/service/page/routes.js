// The OpenAPI document, for people to read.

async function describeRoutes() {
  const { info, paths, components } = await get("openapi.json");
  const fields = (schema) => (JSON.stringify(schema).match(/(?<=#\/components\/schemas\/)\w+/g) ?? []).map((name) => {
    const { properties, required } = components.schemas[name];
    return `${name}: ${Object.keys(properties).map((field) => field + (required.includes(field) ? "" : " (optional)")).join(", ")}.`;
  });
  const parameter = ({ name, required, schema }) => name + (required ? "" : schema.default == null ? " (optional)" : ` (${schema.default} by default)`);
  const route = (path, method, { description, parameters, requestBody }) => {
    const body = requestBody?.content["application/json"];
    return el("div", { class: "card" }, el("h2", {}, `${method.toUpperCase()} ${path}`), el("p", {}, description),
      parameters && quiet(`Query: ${parameters.map(parameter).join(", ")}.`),
      body && [quiet(fields(body.schema)), el("pre", {}, JSON.stringify(body.example))]);
  };
  fill($("api-view"),
    el("div", { class: "card" }, el("h2", {}, `${info.title} ${info.version}`), el("p", {}, info.description), quiet("For programs, all of this is at /openapi.json.")),
    Object.entries(paths).map(([path, methods]) => Object.entries(methods).map(([method, about]) => route(path, method, about))));
}

