import { newShop } from './support.js';

export default { ...newShop().config, auth: undefined };
