// What the author has changed in a figure. Python's widget/editing.py makes the same records.

export interface Edit {
  kind: "hide" | "rename" | "group" | "only";
  /** As Python would name them: paths of groups and ids of nodes. */
  targets: string[];
  /** The ids of all the nodes that those stand for. */
  nodes: string[];
  /** A new title, or a group's name. */
  text: string;
}

export const editsOf = (edits: Edit[], kind: Edit["kind"]) => edits.filter((edit) => edit.kind === kind);

export function pythonOf(edits: Edit[]): string {
  // A JSON string is a Python string too.
  const line = ({ kind, targets, text }: Edit) => {
    const quoted = targets.map((target) => JSON.stringify(target));
    const subject = quoted.length === 1 && kind !== "group" ? quoted[0] : `[${quoted.join(", ")}]`;
    return `view.${kind}(${subject}${text && `, ${JSON.stringify(text)}`})`;
  };
  return edits.map(line).join("\n");
}
