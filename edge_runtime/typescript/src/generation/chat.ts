/** A conversation as the text that a model was trained on. */

export interface Message {
  role: string;
  content: string;
}

export interface ChatSettings {
  chat_template: string | null;
  special_tokens: Record<string, string>;
}

export async function render(messages: Message[], { chat_template, special_tokens }: ChatSettings): Promise<string> {
  if (!messages.length || !messages.every((message) => message?.role !== undefined && message.content !== undefined)) {
    throw new TypeError("A conversation is a list of messages, each with a 'role' and a 'content'.");
  }
  if (!chat_template) throw new TypeError("The model has no chat template. Give it plain text.");
  const { Template } = await import("@huggingface/jinja");
  try {
    return new Template(chat_template).render({ messages, add_generation_prompt: true, ...special_tokens });
  } catch (error) {
    throw new Error(`The model's chat template failed: ${(error as Error).message}`, { cause: error });
  }
}
