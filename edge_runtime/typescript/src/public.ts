/** What every platform's entry exports beside its `load`. */

export type { LoadOptions, Model, Task } from "./bundle.js";
export type { Message } from "./generation/chat.js";
export type { Runtime } from "./graph.js";
export { BundleError, type Manifest } from "./manifest.js";
export type { SelfTest } from "./self-test.js";
export type { Progress, Source } from "./sources.js";
export type { AnswerOptions, Extract } from "./tasks/answering.js";
export type { Answer, ClassifyOptions, Ranked, ZeroShotOptions } from "./tasks/classification.js";
export type { EmbedOptions } from "./tasks/embedding.js";
export type { Filling } from "./tasks/filling.js";
export type { Generated, GenerateOptions, Prompt } from "./tasks/generation.js";
export type { Entity } from "./tasks/tagging.js";
