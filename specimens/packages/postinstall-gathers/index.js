exports.title = (text) => String(text).toUpperCase();
