/** A view of `target` in which those of `methods` that it has replace its own. */
export function overriding<T extends object>(target: T, methods: object): T {
  // Not on the target itself, whose methods a proxy may not replace if it is frozen.
  return new Proxy(Object.create(target), {
    get(_, name): unknown {
      const own: unknown = Reflect.get(target, name);
      if (typeof own !== "function" || name === "constructor") return own;
      // Bound, since a class's private fields cannot be reached through a proxy.
      return Object.hasOwn(methods, name) ? Reflect.get(methods, name) : own.bind(target);
    },
  });
}
