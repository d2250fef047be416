export { submitMessage } from './accept.js';
export { AnswerChunks } from './answer-chunks.js';
export { ChatMessage, refusal } from './body.js';
export { answerId, type Chat } from './chat.js';
export { answerIfOpen, skipClientCalls } from './client-calls.js';
export { followAnswer } from './follow-answer.js';
export { historyOf, userMessage } from './history.js';
export { endedSince, openChat, runsUnderWay } from './open-chat.js';
