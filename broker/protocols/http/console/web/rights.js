// What the user's rights allow, so that the views offer nothing else. The broker still decides.

/** Ends the name of a queue of dead letters. */
export const DEAD = ".dead";

/**
 * Whether `wide` matches all that `narrow` does.
 * @param {string} wide
 * @param {string} narrow A name, a topic or a pattern.
 */
function coversWords(wide, narrow) {
  const words = narrow.split(".");
  // taken[i]: the words of `wide` so far can take the first i of `narrow`.
  let taken = [true, ...words.map(() => false)];
  for (const wanted of wide.split(".")) {
    const next = [wanted === "#" && taken[0]];
    for (const [i, word] of words.entries()) {
      const fits = wanted === "*" ? word !== "#" : wanted === word;
      next.push(wanted === "#" ? taken[i + 1] || next[i] : taken[i] && fits);
    }
    taken = next;
  }
  return taken[words.length];
}

/**
 * No wildcard matches the room.
 * @param {string[]} patterns
 * @param {string} narrow
 */
function anyCovers(patterns, narrow) {
  return patterns.some((wide) => (narrow === "room" ? wide === narrow : coversWords(wide, narrow)));
}

/**
 * A pattern that names a queue names its dead letters too.
 * @param {string[]} patterns
 * @param {string} name
 */
function anyNames(patterns, name) {
  const names = name.endsWith(DEAD) ? [name, name.slice(0, -DEAD.length)] : [name];
  return patterns.some((pattern) => names.some((each) => coversWords(pattern, each)));
}

/**
 * Leaves out the grants of which a denial leaves nothing.
 * @param {Rights} rights
 * @returns {Rights}
 */
export function withoutDenied(rights) {
  const { publish, subscribe, queues, manage, deny } = rights;
  return {
    ...rights,
    publish: publish.filter((grant) => !anyCovers(deny, grant)),
    subscribe: subscribe.filter((grant) => !anyCovers(deny, grant)),
    queues: queues.filter((grant) => !anyNames(deny, grant)),
    manage: manage.filter((grant) => !anyNames(deny, grant)),
  };
}

/** @type {(rights: Rights, topic: string) => boolean} */
export const mayPublish = ({ publish, deny }, topic) =>
  anyCovers(publish, topic) && !anyCovers(deny, topic);

/** @type {(rights: Rights, pattern: string) => boolean} */
export const maySubscribe = ({ subscribe, deny }, pattern) =>
  anyCovers(subscribe, pattern) && !anyCovers(deny, pattern);

/**
 * What the user may do with one queue.
 * @param {Rights} rights
 * @param {string} name
 */
export function queueRights({ queues, manage, deny, admin }, name) {
  const isDenied = anyNames(deny, name);
  const uses = anyNames(queues, name) && !isDenied;
  const manages = admin || (anyNames(manage, name) && !isDenied);
  return { seesJobs: uses || admin, changes: uses || manages, deletes: manages };
}
