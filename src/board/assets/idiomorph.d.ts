// The part of Idiomorph that board.js uses.
declare const Idiomorph: {
  morph(old: Element, next: Element, options: { callbacks: Record<string, (...values: never[]) => boolean> }): void;
};
