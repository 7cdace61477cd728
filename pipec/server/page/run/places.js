// Between a step's id, such as `Outer/Each[2]/Charge`, and its node, whose key in the picture is `Callee/Charge`.

export const isLoop = (node) => ["map", "filter", "foreach", "while"].includes(node.type);
export const withoutPasses = (id) => id.replace(/\[\d+\]/g, "");
export const scopeOf = (step) => step.split("/").slice(0, -1).join("/");
export const within = (scope, name) => scope ? `${scope}/${name}` : name;

export class Places {
  #byKey = new Map();

  constructor(graph) {
    for (const [callee, flow] of [["", graph], ...Object.entries(graph.pipelines ?? {})]) {
      for (const node of flow.nodes) {
        const key = within(callee, node.id);
        this.#byKey.set(key, { key, callee, flow, node, loop: null });
      }
      // The smallest body that holds a node is that of its own loop.
      const loops = flow.nodes.filter((node) => node.body).sort((one, other) => other.body.length - one.body.length);
      for (const loop of loops) {
        for (const name of loop.body) this.#byKey.get(within(callee, name)).loop = this.#byKey.get(within(callee, loop.id));
      }
    }
  }

  ofStep(step) {
    return this.#along(step).at(-1);
  }

  /** The places from the outermost down to the node's. Of a pipeline's callers, one around the step `near` is preferred. */
  pathTo(key, near) {
    const candidates = [...this.#along(near), ...this.#byKey.values()], path = [];
    for (let place = this.#byKey.get(key); place;) {
      path.unshift(place);
      place = place.loop ?? candidates.find((each) => each?.node.pipeline === path[0].callee);
    }
    return path;
  }

  #along(step) {
    let callee = "";
    return withoutPasses(step).split("/").map((name) => {
      const place = this.#byKey.get(within(callee, name));
      callee = place?.node.pipeline ?? callee;
      return place;
    });
  }
}
