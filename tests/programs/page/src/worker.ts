self.onmessage = (message: MessageEvent<number>) => {
  const tax: number = message.data / 5; // mark: tax
  self.postMessage(tax); // mark: taxed
};
