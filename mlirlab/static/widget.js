export default { render() {} };

