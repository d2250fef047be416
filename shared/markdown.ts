/** One line of anyone's text, as Markdown that shows it and does nothing else. */
export const codeSpan = (line: string): string => `\`${line.replaceAll('`', "'")}\``;
